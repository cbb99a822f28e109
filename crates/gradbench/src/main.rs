//! The command line.

use std::io;

use anyhow::{Result, bail};
use dualtape_gradbench::Track;
use dualtape_gradbench::report::{self, Options, Peer};
use pico_args::Arguments;

const USAGE: &str = "\
usage: dualtape-gradbench [--threads N]    answer GradBench messages on stdin, on one thread or N
       dualtape-gradbench report           time every eval: primal, derivative, ratio, memory
       dualtape-gradbench scaling          the same with ten times the data

options of all three:
  --track plain|tuned   scalar loops that follow the suite's C++, or the fastest form (default tuned)
options of report and scaling, which read their inputs from the folder that DUALTAPE_DATA names:
  --only EVAL           just this eval; may be repeated
  --seconds S           how long each timing repeats (default 0.2)
  --rounds N            how often each timing is taken anew (default 3)
options of report:
  --peer NAME=COMMAND   also time the GradBench tool that this shell command starts; may be repeated
  --chart FILE          draw the times as SVG";

fn main() -> Result<()> {
    let mut arguments = Arguments::from_env();
    if arguments.contains(["-h", "--help"]) {
        println!("{USAGE}");
        return Ok(());
    }
    let track = arguments.opt_value_from_str("--track")?.unwrap_or_default();
    match arguments.subcommand()?.as_deref() {
        None => {
            let threads: Option<std::num::NonZeroUsize> = arguments.opt_value_from_str("--threads")?;
            finish(arguments)?;
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(1, usize::from));
            pool.use_current_thread().build_global()?;
            Ok(dualtape_gradbench::serve(track, io::stdin().lock(), io::stdout().lock())?)
        }
        Some("report") => {
            let options = options(track, &mut arguments)?;
            let peers: Vec<Peer> = arguments.values_from_str("--peer")?;
            let chart: Option<std::path::PathBuf> = arguments.opt_value_from_str("--chart")?;
            finish(arguments)?;
            report::times(&options, &peers, chart.as_deref())
        }
        Some("scaling") => {
            let options = options(track, &mut arguments)?;
            finish(arguments)?;
            report::scaling(&options)
        }
        Some(other) => bail!("unknown command `{other}`\n\n{USAGE}"),
    }
}

fn options(track: Track, arguments: &mut Arguments) -> Result<Options> {
    let seconds = arguments.opt_value_from_str("--seconds")?.unwrap_or(0.2);
    let rounds = arguments.opt_value_from_str("--rounds")?.unwrap_or(3);
    Ok(Options { track, only: arguments.values_from_str("--only")?, seconds, rounds })
}

fn finish(arguments: Arguments) -> Result<()> {
    match arguments.finish().first() {
        Some(unknown) => bail!("unknown argument {unknown:?}\n\n{USAGE}"),
        None => Ok(()),
    }
}
