//! How good the control is at each time, and how the solve got there.

use super::axis::Axis;
use super::plot::{Plot, SERIES};
use crate::store::Solution;

pub fn error_over_time(Solution { summary, problem, .. }: &Solution) -> Option<Plot> {
    let points = summary.error_over_time.iter().map(|&(time, error)| [time, error]);
    points.clone().find(|[_, error]| *error > 0.0)?;
    let errors = Axis::logarithmic("mean of |u − u*|², as estimated", points.clone().map(|[_, error]| error));
    let mut plot = Plot::new("The control's error over time", Axis::new("t", 0.0, problem.horizon?), errors);
    plot.line(points.clone(), SERIES[0], 1.8, 1.0);
    points.for_each(|point| plot.dot(point, SERIES[0], 2.2));
    summary.t_cut.into_iter().for_each(|t_cut| plot.rule(0, t_cut, "T_cut"));
    Some(plot)
}

pub fn convergence(Solution { summary, tolerance, .. }: &Solution) -> Option<Plot> {
    let known = summary
        .history
        .iter()
        .filter_map(|step| Some((&*step.stage, [step.seconds, step.error.filter(|error| *error > 0.0)?])));
    let steps: Vec<(&str, [f64; 2])> = known.collect();
    steps.first()?;
    let seconds = Axis::around("seconds", steps.iter().map(|(_, [seconds, _])| 1.04 * seconds).chain([0.0]), 0.0);
    let errors =
        Axis::logarithmic("relative squared error", steps.iter().map(|(_, [_, error])| *error).chain([*tolerance]));
    let mut plot = Plot::new("Convergence", seconds, errors);
    let mut stages: Vec<&str> = Vec::new();
    for run in steps.chunk_by(|a, b| a.0 == b.0) {
        let (stage, points) = (run[0].0, run.iter().map(|(_, point)| *point));
        let place = stages.iter().position(|known| *known == stage).unwrap_or(stages.len());
        let colour = SERIES[place % SERIES.len()];
        if place == stages.len() {
            stages.push(stage);
            plot.key(stage, colour);
        }
        plot.line(points.clone(), colour, 1.8, 1.0);
        points.step_by(run.len().div_ceil(60)).for_each(|point| plot.dot(point, colour, 2.6));
    }
    plot.rule(1, *tolerance, "tolerance");
    Some(plot)
}
