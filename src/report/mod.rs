//! A solution as one page of HTML that needs no other file, and its plots as SVG.

mod axis;
mod contour;
mod diagnostics;
mod fields;
mod mathml;
mod page;
mod paths;
mod plot;

use crate::check;
use crate::diagnostic::{Error, closest};
use crate::model::Problem;
use crate::store::Solution;
use fields::Fields;
use paths::Samples;
use plot::Plot;

/// Stands near the start of every file of a report, so that only such a file is ever replaced.
pub const SIGNATURE: &str = "<!-- socc report -->";

/// The most slices times the most moments that one page shows.
const MOST_VIEWS: usize = 100;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// One coordinate or two for each slice, such as `x[3]` or `x[1],x[2]`. By default, up to three pairs.
    pub slices: Vec<String>,
    /// Coordinates that every slice holds at a value. The others lie at the mean of the controlled paths.
    pub fixed: Vec<(String, f64)>,
    /// When the value and the control are shown. By default, at the start, half way and near the end.
    pub times: Vec<f64>,
    pub seed: u64,
}

pub struct Report {
    pub html: String,
    /// The file name and the text of each plot.
    pub plots: Vec<(String, String)>,
}

/// A plot, and the choice of slice and time under which the page shows it.
struct Figure {
    name: &'static str,
    slice: Option<usize>,
    time: Option<usize>,
    plot: Plot,
}

impl Figure {
    fn new(name: &'static str, plot: Plot) -> Self {
        Figure { name, slice: None, time: None, plot }
    }

    fn file_name(&self) -> String {
        let part =
            |word: &str, place: Option<usize>| place.map(|place| format!("-{word}{}", place + 1)).unwrap_or_default();
        format!("{}{}{}.svg", self.name, part("slice", self.slice), part("time", self.time))
    }
}

pub fn report(solution: &Solution, options: &Options) -> Result<Report, Error> {
    let problem = &solution.problem;
    let (slices, times) = (slices(problem, &options.slices)?, times(problem, &options.times)?);
    if slices.len() * times.len() > MOST_VIEWS {
        return Err(Error::usage(format!("a page shows at most {MOST_VIEWS} combinations of a slice and a time")));
    }
    let fixed = options.fixed.iter().map(|(name, value)| Ok((coordinate(problem, name)?, *value)));
    let fixed = fixed.collect::<Result<_, Error>>()?;
    let samples = Samples::new(solution, options.seed)?;
    let fields = Fields::new(solution, &samples, fixed, &times)?;
    let mut figures = Vec::new();
    for (place, slice) in slices.iter().enumerate() {
        let slice_number = (slices.len() > 1).then_some(place);
        figures.extend(fields.figures(slice)?.into_iter().map(|figure| Figure { slice: slice_number, ..figure }));
    }
    figures.extend(samples.profile().map(|plot| Figure::new("profile", plot)));
    figures.extend(diagnostics::error_over_time(solution).map(|plot| Figure::new("error", plot)));
    figures.extend(diagnostics::convergence(solution).map(|plot| Figure::new("convergence", plot)));

    let first = |name: &str| figures.iter().find(|figure| figure.name == name).map(|figure| &figure.plot);
    let overview = plot::side_by_side(["free", "controlled", "control"].into_iter().filter_map(first));
    let plots = figures.iter().map(|figure| (figure.file_name(), plot::side_by_side([&figure.plot])));
    let page = page::Page {
        solution,
        checks: check::check(problem),
        samples: &samples,
        figures: &figures,
        slices: &slices,
        times: &times,
        fixed: &options.fixed,
    };
    Ok(Report { html: page.html(), plots: plots.chain([("overview.svg".into(), overview)]).collect() })
}

fn slices(problem: &Problem, asked: &[String]) -> Result<Vec<Vec<usize>>, Error> {
    let read = |text: &String| {
        let mut depth = 0;
        let names = text.split(|letter| {
            depth += i32::from(letter == '[') - i32::from(letter == ']');
            letter == ',' && depth == 0
        });
        match names.map(|name| coordinate(problem, name)).collect::<Result<Vec<_>, _>>()? {
            slice if slice.len() == 1 || (slice.len() == 2 && slice[0] != slice[1]) => Ok(slice),
            _ => Err(Error::usage(format!("a slice is one coordinate or two different ones, not `{text}`"))),
        }
    };
    match problem.dim() {
        _ if !asked.is_empty() => asked.iter().map(read).collect(),
        1 => Ok(vec![vec![0]]),
        2 => Ok(vec![vec![0, 1]]),
        3 => Ok(vec![vec![0, 1], vec![0, 2], vec![1, 2]]),
        dim => Ok(vec![vec![0, 1], vec![(dim / 2) & !1, ((dim / 2) & !1) + 1], vec![0, dim - 1]]),
    }
}

/// A coordinate by its name, or by its place from 1.
fn coordinate(problem: &Problem, name: &str) -> Result<usize, Error> {
    let bare = |name: &str| name.replace(' ', "");
    let by_place =
        bare(name).parse::<usize>().ok().filter(|place| (1..=problem.dim()).contains(place)).map(|place| place - 1);
    by_place.or_else(|| problem.names.iter().position(|known| bare(known) == bare(name))).ok_or_else(|| {
        let (first, last) = (&problem.names[0], &problem.names[problem.dim() - 1]);
        let meant =
            closest(name, problem.names.iter().map(String::as_str)).map(|meant| format!("; did you mean {meant}?"));
        let help = format!("the coordinates go from {first} to {last}{}", meant.unwrap_or_default());
        Error::usage(format!("the problem has no coordinate `{name}`")).with_help(help)
    })
}

/// `None` stands for the long run.
fn times(problem: &Problem, asked: &[f64]) -> Result<Vec<Option<f64>>, Error> {
    match problem.horizon {
        None if asked.is_empty() => Ok(vec![None]),
        None => Err(Error::usage("the problem is endless, so its control does not depend on time")),
        Some(horizon) if asked.is_empty() => Ok([0.0, 0.5, 0.95].map(|share| Some(share * horizon)).into()),
        Some(horizon) => match asked.iter().find(|time| !(0.0..=horizon).contains(*time)) {
            Some(time) => Err(Error::usage(format!("the time {time} lies outside the horizon from 0 to {horizon}"))),
            None => Ok(asked.iter().copied().map(Some).collect()),
        },
    }
}

/// Text as it must be written in HTML or SVG to stay text.
fn escaped(text: &str) -> String {
    let visible = text.replace(|letter: char| letter.is_control() && letter != '\n' && letter != '\t', "\u{FFFD}");
    visible.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
