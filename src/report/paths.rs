//! Controlled and free paths. They also decide which part of the space is worth a look.

use super::axis::{Axis, quantiles};
use super::plot::{CONTROLLED, FREE, Plot};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::simulate::{self, Control, Paths};
use crate::store::Solution;

/// Paths that are simulated, and those of them that are drawn.
const SIMULATED: usize = 64;
pub const DRAWN: usize = 8;

const FRAMES: usize = 300;

/// The numbers that are kept of one kind of path stay below this.
const MOST_KEPT: usize = 8_000_000;

pub struct Samples<'a> {
    problem: &'a Problem,
    /// The free paths and the controlled ones. Free paths that fly off are left out.
    paths: [Paths; 2],
    pub notes: Vec<String>,
}

/// The name of its figure, the title and the colour of each kind of path.
pub const KINDS: [(&str, &str, &str); 2] =
    [("free", "Free paths", FREE), ("controlled", "Controlled paths", CONTROLLED)];

impl<'a> Samples<'a> {
    pub fn new(solution: &'a Solution, seed: u64) -> Result<Self, Error> {
        let room = MOST_KEPT / solution.problem.dim();
        let count = (room / FRAMES).clamp(DRAWN, SIMULATED);
        let frames = (room / count).clamp(10, FRAMES);
        let options = simulate::Options { paths: count, keep: count, frames, seed, ..Default::default() };
        let controlled = solution.simulate(&options)?;
        let duration = solution.problem.horizon.is_none().then_some(controlled.duration);
        let free = solution.simulate(&simulate::Options { control: Control::None, duration, ..options });
        let notes = free.as_ref().err().map(|error| format!("Free paths are not shown: {}.", error.messages()[0].text));
        let paths = [free.map(|free| free.kept).unwrap_or_default(), controlled.kept];
        Ok(Samples { problem: &solution.problem, paths, notes: notes.into_iter().collect() })
    }

    fn period(&self, coordinate: usize) -> Option<f64> {
        self.problem.angles.iter().find(|angle| angle.form[0].0 == coordinate).map(|angle| angle.period)
    }

    /// The mean and the standard deviation of a coordinate at a frame. An angle's mean is taken on its circle.
    fn spread(&self, paths: &Paths, frame: usize, coordinate: usize) -> (f64, f64) {
        let values = (0..paths.len()).map(|path| paths.state(path, frame)[coordinate]);
        let mean_of = |function: &dyn Fn(f64) -> f64| values.clone().map(function).sum::<f64>() / paths.len() as f64;
        let period = self.period(coordinate);
        let mean = match period.map(|period| std::f64::consts::TAU / period) {
            Some(rate) => mean_of(&|angle| (rate * angle).sin()).atan2(mean_of(&|angle| (rate * angle).cos())) / rate,
            None => mean_of(&|value| value),
        };
        let offset = |value: f64| {
            period.map_or(value - mean, |period| (value - mean + period / 2.0).rem_euclid(period) - period / 2.0)
        };
        (mean, mean_of(&|value| offset(value).powi(2)).sqrt())
    }

    /// The mean of the controlled paths at a time, or at their end.
    pub fn centre(&self, time: Option<f64>) -> Vec<f64> {
        let paths = &self.paths[1];
        let frame = paths.times().partition_point(|at| time.is_none_or(|time| *at < time)).min(paths.times().len() - 1);
        (0..self.problem.dim()).map(|coordinate| self.spread(paths, frame, coordinate).0).collect()
    }

    /// One turn of an angle. Otherwise, where the controlled paths go, and the free ones unless they go far away.
    pub fn window(&self, coordinate: usize) -> Axis {
        let (name, start) = (&self.problem.names[coordinate], self.problem.start.mean[coordinate]);
        if let Some(period) = self.period(coordinate) {
            let low = if start.abs() < period / 4.0 { -period / 2.0 } else { start - period / 2.0 };
            return Axis::new(name, low, low + period);
        }
        let [free, controlled] = self.paths.each_ref().map(|paths| {
            let frames = |path| (0..paths.times().len()).map(move |frame| paths.state(path, frame)[coordinate]);
            quantiles((0..paths.len()).flat_map(frames), [0.001, 0.999])
        });
        let near = Axis::around(name, controlled.iter().copied().chain([start]), 4.0);
        let free = free.into_iter().map(|value| value.clamp(near.low, near.high));
        Axis::around(name, controlled.into_iter().chain(free).chain([start]), 0.14)
    }

    pub fn time_axis(&self) -> Axis {
        Axis::around("t", self.paths[1].times().iter().copied(), 0.0)
    }

    /// Draws one kind of path. Each axis is a coordinate, or the time for `None`.
    pub fn draw(&self, plot: &mut Plot, kind: usize, axes: [Option<usize>; 2]) {
        let (paths, colour, lows) = (&self.paths[kind], KINDS[kind].2, [plot.x.low, plot.y.low]);
        let periods = axes.map(|axis| self.period(axis?));
        // A point, and the turn of each circle that it lies on.
        let place = |path: usize, frame: usize| {
            let point =
                axes.map(|axis| axis.map_or(paths.times()[frame], |coordinate| paths.state(path, frame)[coordinate]));
            let turns = [0, 1]
                .map(|axis| periods[axis].map_or(0.0, |period| ((point[axis] - lows[axis]) / period).floor() * period));
            ([point[0] - turns[0], point[1] - turns[1]], turns)
        };
        for path in 0..paths.len().min(DRAWN) {
            let points = (0..paths.times().len()).flat_map(|frame| {
                let ((point, turns), (_, before)) = (place(path, frame), place(path, frame.saturating_sub(1)));
                (turns != before).then_some([f64::NAN; 2]).into_iter().chain([point])
            });
            plot.line(points, colour, 0.8, 0.5);
        }
        if axes[0].is_some() {
            (0..paths.len()).for_each(|path| plot.dot(place(path, paths.times().len() - 1).0, colour, 2.8));
            (0..paths.len().min(DRAWN)).for_each(|path| plot.dot(place(path, 0).0, "#1864ab", 4.5));
            plot.key("start", "#1864ab");
            plot.key(format!("ends of {} paths", paths.len()), colour);
        }
    }

    /// One coordinate of both kinds of path over time.
    pub fn course(&self, coordinate: usize) -> Plot {
        let mut plot = Plot::new(
            format!("{} over time", self.problem.names[coordinate]),
            self.time_axis(),
            self.window(coordinate),
        );
        for (kind, (name, _, colour)) in KINDS.into_iter().enumerate() {
            self.draw(&mut plot, kind, [None, Some(coordinate)]);
            plot.key(name, colour);
        }
        plot
    }

    /// Where every coordinate ends, if there are more than a slice shows.
    pub fn profile(&self) -> Option<Plot> {
        let dim = Some(self.problem.dim()).filter(|&dim| dim > 3)?;
        let spreads = self.paths.each_ref().map(|paths| {
            let shown = (0..dim).step_by(dim.div_ceil(1000)).filter(|_| !paths.is_empty());
            shown
                .map(|index| ((index + 1) as f64, self.spread(paths, paths.times().len() - 1, index)))
                .collect::<Vec<_>>()
        });
        let edges = spreads.iter().flatten().flat_map(|(_, (mean, deviation))| [mean - deviation, mean + deviation]);
        let (x, y) = (Axis::new("coordinate", 1.0, dim as f64), Axis::around("mean ± standard deviation", edges, 0.08));
        let mut plot = Plot::new("Every coordinate at the end", x, y);
        for (spreads, (name, _, colour)) in spreads.iter().zip(KINDS).filter(|(spreads, _)| !spreads.is_empty()) {
            let edge =
                |sign: f64| spreads.iter().map(move |(index, (mean, deviation))| [*index, mean + sign * deviation]);
            plot.area(edge(1.0).chain(edge(-1.0).rev()), colour);
            plot.line(edge(0.0), colour, 1.8, 1.0);
            plot.key(name, colour);
        }
        Some(plot)
    }
}
