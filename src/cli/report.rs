//! `socc report`: a page of plots, and the same plots as SVG files in a folder beside it.

use super::{Output, Status, parse, summary};
use socc::report::{self, SIGNATURE};
use socc::{Error, Solution, store};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The solution, as saved by socc solve
    solution: PathBuf,
    /// The page to write; its plots also go to the folder NAME-plots [default: STEM.html in the current folder]
    #[arg(short, long, value_name = "NAME.html")]
    output: Option<PathBuf>,
    /// One coordinate or two to plot along, such as 'x[3],x[4]' or 3,4; may be repeated
    #[arg(long, value_name = "COORDINATES")]
    slice: Vec<String>,
    /// Hold another coordinate at a value; may be repeated [default: the mean of the controlled paths]
    #[arg(long, value_name = "COORDINATE=VALUE", value_parser = held)]
    fix: Vec<(String, f64)>,
    /// The times at which to show the value and the control [default: 0, T/2 and 0.95 T]
    #[arg(long, value_name = "T1,T2,…", value_delimiter = ',', value_parser = parse::non_negative)]
    time: Vec<f64>,
    /// The seed of the paths
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn held(text: &str) -> Result<(String, f64), String> {
    let pair = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_string(), value.trim().parse::<f64>().ok()?)));
    pair.filter(|(_, value)| value.is_finite())
        .ok_or_else(|| "expected a coordinate and a number, such as 'x[3]=0.5'".into())
}

pub fn run(args: Args, output: Output) -> Result<Status, Error> {
    let solution = Solution::load(&args.solution)?;
    summary::warn_if_short(&solution, output);
    let page = args
        .output
        .unwrap_or_else(|| PathBuf::from(args.solution.file_stem().unwrap_or_default()).with_added_extension("html"));
    let mut folder = page.with_extension("").into_os_string();
    folder.push("-plots");
    let folder = PathBuf::from(folder);
    ensure_replaceable(&page)?;
    let options = report::Options { slices: args.slice, fixed: args.fix, times: args.time, seed: args.seed };
    let report = report::report(&solution, &options)?;

    std::fs::create_dir_all(&folder)
        .map_err(|cause| Error::file(format!("cannot make {}: {cause}", folder.display())))?;
    let plots: Vec<(PathBuf, &String)> = report.plots.iter().map(|(name, text)| (folder.join(name), text)).collect();
    plots.iter().try_for_each(|(path, _)| ensure_replaceable(path))?;
    for (path, text) in plots.iter().chain([&(page.clone(), &report.html)]) {
        store::write_atomically(path, |out| out.write_all(text.as_bytes()))?;
    }
    let names: Vec<_> = plots.iter().map(|(path, _)| path.to_string_lossy()).collect();
    let data = serde_json::json!({"page": page.to_string_lossy(), "plots": names});
    output
        .result(&data, || format!("Wrote {}, and its {} plots to {}", page.display(), plots.len(), folder.display()))?;
    Ok(Status::Done)
}

fn ensure_replaceable(path: &Path) -> Result<(), Error> {
    store::ensure_own(path, "from a socc report", |opening| String::from_utf8_lossy(opening).contains(SIGNATURE))
}
