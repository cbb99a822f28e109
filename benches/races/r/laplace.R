# Times TMB on request. The arguments are a working folder, a model, and one of TMB's two frameworks.
# The model's file in that folder holds two points and then the counts.
arguments <- commandArgs(trailingOnly = TRUE)
here <- dirname(normalizePath(sub("--file=", "", grep("^--file=", commandArgs(), value = TRUE))))
model <- arguments[2]
framework <- arguments[3]
setwd(arguments[1])

template <- paste0(framework, ".cpp")
if (!file.exists(template) || !identical(readLines(template), readLines(file.path(here, "models.cpp")))) {
    invisible(file.copy(file.path(here, "models.cpp"), template, overwrite = TRUE))
}
# The compiler's messages must stay out of the answers.
build <- sprintf("TMB::compile('%s', '-O2 -g0', safebounds = FALSE, framework = '%s')", template, framework)
stopifnot(system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(build)), stdout = FALSE, stderr = FALSE) == 0)
dyn.load(TMB::dynlib(framework))

numbers <- scan(paste0(model, ".txt"), quiet = TRUE)
other <- numbers[1:3]
point <- numbers[4:6]
counts <- numbers[-(1:6)]
objective <- TMB::MakeADFun(
    list(is_spatial = as.integer(model == "spatial_field"), counts = counts),
    list(p = other, u = 0 * counts),
    random = "u", random.start = expression(last.par[random]), DLL = framework, silent = TRUE
)

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1)) > 0) {
    words <- strsplit(request, " ")[[1]]
    end <- Sys.time() + as.numeric(words[1])
    least <- Inf
    repeat {
        start <- Sys.time()
        objective$gr(other)
        gradient <- objective$gr(point)
        least <- min(least, as.numeric(Sys.time() - start, units = "secs"))
        if (Sys.time() >= end) break
    }
    cat(sprintf("%.17g", c(least, objective$fn(point), gradient)), "\n")
    flush(stdout())
}
