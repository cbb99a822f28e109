#!/usr/bin/env python3
"""Builds a C++ program that calls Enzyme: enzyme.py [--late] SOURCE.cpp OUT [-I... -D...]

Enzyme comes from its makers' `enzyme-ad` wheel, and the code generator is conda-forge's clang 23. Both are
installed on first use, in ENZYME_HOME or else in `target` beside this file. It needs x86-64 Debian 12 with Python 3.11,
micromamba and g++. The program's `main` must take two arguments.

Enzyme runs before LLVM's vectoriser, or with --late on code that Debian's clang-19 has optimised already.
Neither order is always the faster, so time both.

The code is for this processor. With DUALTAPE_ISA=avx2 it has no AVX-512, as dualtape's then has none.
"""
import os, pathlib, re, subprocess, sys, tempfile, zipfile

HOME = pathlib.Path(os.environ.get("ENZYME_HOME", pathlib.Path(__file__).resolve().parent / "target"))
CLANG, RESOURCES = HOME / "llvm23/bin/clang-23", HOME / "llvm23/lib/clang/23"
NARROWING = ["-mno-avx512f"] if os.environ.get("DUALTAPE_ISA") == "avx2" else []
STARTER = """extern "C" { int tool_argc, tool_status; char **tool_argv; void entry(void **, void **);
int enzyme_dup, enzyme_dupnoneed, enzyme_out, enzyme_const; }
int main(int c, char **v) { tool_argc = c; tool_argv = v; entry(nullptr, nullptr); return tool_status; }"""


def run(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, text=True, **options)


def install():
    HOME.mkdir(parents=True, exist_ok=True)
    if not (HOME / "enzyme_call.so").exists():
        run(sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", HOME, "enzyme-ad==0.0.16")
        with zipfile.ZipFile(next(HOME.glob("enzyme_ad-*.whl"))) as wheel:
            (HOME / "enzyme_call.so").write_bytes(wheel.read("enzyme_ad/jax/enzyme_call.so"))
    if not CLANG.exists():
        run("micromamba", "create", "-qy", "-p", HOME / "llvm23", "-c", "conda-forge", "clang-23")
    sys.path.insert(0, str(HOME))


def front_end_flags():
    driver = run(CLANG, "-###", "-march=native", "-xc", "-c", os.devnull, capture_output=True).stderr
    folders = ["/usr/include/c++/12", "/usr/include/x86_64-linux-gnu/c++/12", RESOURCES / "include",
               "/usr/include/x86_64-linux-gnu", "/usr/include"]
    return ("-triple x86_64-unknown-linux-gnu -std=c++17 -ffp-contract=on -fgnuc-version=4.2.1 -fcxx-exceptions "
            "-fexceptions -mrelocation-model pic -pic-level 2 -pic-is-pie -w").split() + [
        "-target-cpu", re.search(r'"-target-cpu" "(.*?)"', driver)[1], "-resource-dir", str(RESOURCES),
        *(["-target-feature", "-avx512f"] if NARROWING else []),
        *(word for folder in folders for word in ("-internal-isystem", str(folder)))]


def optimised(source, flags):
    """clang 19's IR, in the syntax of the wheel's LLVM."""
    ir = run(*"clang++-19 -xc++ - -std=c++17 -O3 -march=native -fno-math-errno -flto -w -S -emit-llvm -o -".split(),
             *NARROWING, *flags, input=source, stdout=subprocess.PIPE).stdout
    ir = re.sub(r"(?m)^(\^\d+ = |!llvm.module.flags = ).*$", "", ir).replace("-pc-linux-", "-unknown-linux-")
    ir = re.sub(r'(?m)^(!\d+ = distinct !\{!\d+), !"', r'\1, i1 false, !"', ir)
    return re.sub(r",?-avx10.1-(256|512)|,-evex512|,-amx-transpose", "", ir)


def build(path, out, flags, late):
    install()
    import enzyme_call

    head = 'extern "C" void run_tool(void *, void *, void *, void *, void *, void *)' if late else "static void run_tool()"
    source = f"""#define main tool_main
#include "{os.path.abspath(path)}"
#undef main
extern "C" int tool_argc, tool_status; extern "C" char **tool_argv;
{head} {{ tool_status = tool_main(tool_argc, tool_argv); }}"""
    source, language = (optimised(source, flags), "LLVM") if late else (source, "CPP")
    with tempfile.TemporaryDirectory() as folder:
        ir, code = pathlib.Path(folder, "tool.ll"), pathlib.Path(folder, "tool.o")
        enzyme_call.compile_to_llvm(str(ir), source, "run_tool", [], [], tuple(front_end_flags() + flags),
                                    getattr(enzyme_call.Language, language), False, "")
        # The wheel's LLVM is one version ahead of clang 23.
        text = ir.read_text().replace(" nofreeobj", "")
        ir.write_text(re.sub(r"(?m)^(!\d+ = distinct !\{!\d+), i1 (?:true|false)", r"\1", text))
        run(CLANG, *"--target=x86_64-unknown-linux-gnu -O3 -march=native -fno-math-errno -fPIE -w -c".split(),
            *NARROWING, ir, "-o", code)
        run("g++", "-O2", code, "-xc++", "-", "-o", out, input=STARTER)


if __name__ == "__main__":
    words = [word for word in sys.argv[1:] if word != "--late"]
    if len(words) < 2:
        sys.exit(__doc__)
    build(words[0], words[1], words[2:], "--late" in sys.argv)
