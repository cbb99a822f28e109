//! The line of the user's code that an operation stands on, or that called the library which it stands in.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::fmt;
use std::panic::Location;
use std::path::Path;

pub(super) type Line = &'static Location<'static>;

/// The folders of dualtape's crates in a checkout.
const OWN_FOLDERS: [&str; 7] = ["core", "dualtape", "forward", "ir", "jit", "ops", "sparse"];
const STANDARD_CRATES: [&str; 3] = ["alloc", "core", "std"];
/// The crates that run on dualtape's numbers, for a backtrace that has no files.
const GENERIC_CRATES: [&str; 6] = ["approx", "nalgebra", "ndarray", "num_complex", "num_traits", "simba"];

thread_local! {
    /// Where the latest tensor operation stands. It reaches a number type through closures, which lose the line.
    pub(super) static TENSOR_CALLER: Cell<Line> = const { Cell::new(Location::caller()) };
}

/// Whose code a file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Dualtape,
    Dependency,
}

impl Owner {
    pub(super) fn of(file: &str) -> Self {
        let crates = Path::new(file!()).ancestors().nth(4).unwrap_or(Path::new(""));
        let is_own_crate = |folder: &Path| {
            let name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            (OWN_FOLDERS.contains(&name) || name.starts_with("dualtape-"))
                && folder.parent().is_some_and(|parent| parent.ends_with(crates))
        };
        let mut folders = Path::new(file).ancestors();
        if folders.clone().any(|folder| folder.ends_with("src") && folder.parent().is_some_and(is_own_crate))
        {
            return Self::Dualtape;
        }
        let shared = ["registry/src", "git/checkouts", "rustlib/src", "/rustc"];
        match folders.any(|folder| shared.iter().any(|end| folder.ends_with(end))) {
            true => Self::Dependency,
            false => Self::User,
        }
    }
}

/// A line of source code. It prints as `file:line`, with the library function that was called there, if any.
///
/// An operation inside another crate, such as nalgebra, is traced back to your call through debug information.
/// Without that, the line is the other crate's, and the text also names your function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    file: String,
    line: u32,
    /// The library function that the user called.
    callee: Option<String>,
    /// The user's function, if its line is not known.
    caller: Option<String>,
}

impl Place {
    /// `calls` led to `location`, and is read only if that is not the user's code.
    pub(super) fn new(location: Line, calls: Option<&Backtrace>) -> Self {
        let mut place =
            Self { file: location.file().into(), line: location.line(), callee: None, caller: None };
        let Some(calls) = calls.filter(|_| Owner::of(location.file()) != Owner::User) else { return place };
        let text = calls.to_string();
        for frame in frames(&text) {
            if frame.is_users() {
                match frame.source {
                    Some((file, line)) => {
                        (place.file, place.line) = (file.trim_start_matches("./").into(), line)
                    }
                    None => place.caller = Some(frame.symbol.replace("::{{closure}}", "")),
                }
                return place;
            }
            if !frame.crate_name().is_some_and(|name| STANDARD_CRATES.contains(&name)) {
                place.callee = frame.function().map(String::from).or(place.callee);
            }
        }
        Self { callee: None, ..place }
    }

    /// The path of the file, as the compiler was given it.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The line, counted from 1.
    pub fn line(&self) -> u32 {
        self.line
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)?;
        self.callee.iter().try_for_each(|callee| write!(formatter, ", inside `{callee}`"))?;
        self.caller.iter().try_for_each(|caller| write!(formatter, ", called from `{caller}`"))
    }
}

struct Frame<'a> {
    symbol: &'a str,
    source: Option<(&'a str, u32)>,
}

/// Reads a backtrace's text, since the standard library gives its frames in no other way. Text of another form
/// gives no frames, and so the operation's own line.
fn frames(text: &str) -> Vec<Frame<'_>> {
    let mut frames: Vec<Frame<'_>> = Vec::new();
    for line in text.lines().map(str::trim) {
        if let (Some(source), Some(frame)) = (line.strip_prefix("at "), frames.last_mut()) {
            frame.source = file_and_line(source);
        } else if let Some((_, symbol)) =
            line.split_once(": ").filter(|(index, _)| index.parse::<u32>().is_ok())
        {
            frames.push(Frame { symbol, source: None });
        }
    }
    frames
}

/// From `file:line:column` or `file:line`.
fn file_and_line(source: &str) -> Option<(&str, u32)> {
    fn split_number(text: &str) -> Option<(&str, u32)> {
        text.rsplit_once(':').and_then(|(head, number)| Some((head, number.parse().ok()?)))
    }
    let last = split_number(source)?;
    Some(split_number(last.0).unwrap_or(last))
}

impl Frame<'_> {
    /// The start of the first path in the symbol.
    fn crate_name(&self) -> Option<&str> {
        self.symbol
            .split_once("::")?
            .0
            .rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
    }

    fn is_users(&self) -> bool {
        let is_library = |name: &str| {
            let own = name.strip_prefix("dualtape_").unwrap_or(name);
            OWN_FOLDERS.contains(&own) || STANDARD_CRATES.contains(&name) || GENERIC_CRATES.contains(&name)
        };
        match self.source {
            Some((file, _)) => Owner::of(file) == Owner::User && !self.crate_name().is_some_and(is_library),
            None => self.crate_name().is_some_and(|name| !is_library(name)),
        }
    }

    /// The last segment of the symbol, unless it is a closure.
    fn function(&self) -> Option<&str> {
        let mut depth = 0;
        let arguments = self.symbol.rfind(|letter| {
            depth += i32::from(letter == '>') - i32::from(letter == '<');
            depth == 0 && letter != '<'
        })?;
        let name = self.symbol.get(..=arguments)?.trim_end_matches(':').rsplit("::").next()?;
        (!name.starts_with('{')).then_some(name)
    }
}
