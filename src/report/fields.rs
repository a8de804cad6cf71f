//! E, the effective potential, the value and the control along one coordinate, or over two.

use super::Figure;
use super::axis::{Axis, quantiles, short};
use super::paths::{KINDS, Samples};
use super::plot::{Plot, SERIES};
use crate::diagnostic::Error;
use crate::kernel::Kernel;
use crate::numeric::Batch;
use crate::policy::{Evaluation, Time};
use crate::store::Solution;

const CURVE_POINTS: usize = 300;

/// Arrows along each side of a plane, and the most nodes of its grid from one arrow to the next.
const ARROWS: usize = 16;
const MOST_BETWEEN: usize = 6;

/// Numbers in one batch of points. A grid in very many dimensions is coarser.
const LARGEST_BATCH: usize = 10_000_000;

pub struct Fields<'a> {
    solution: &'a Solution,
    samples: &'a Samples<'a>,
    fixed: Vec<(usize, f64)>,
    times: &'a [Option<f64>],
    /// The file name, the title and the kernel of each formula worth a plot. The first lies under the paths.
    formulas: Vec<(&'static str, &'static str, Kernel)>,
}

impl<'a> Fields<'a> {
    pub fn new(
        solution: &'a Solution,
        samples: &'a Samples,
        fixed: Vec<(usize, f64)>,
        times: &'a [Option<f64>],
    ) -> Result<Self, Error> {
        let mut problem = solution.problem.clone();
        let nodes = [
            ("energy", "Energy E", problem.energy),
            ("potential", "Effective potential", problem.effective_potential()),
            ("running-cost", "Running cost f", Some(problem.running_cost)),
            ("terminal-cost", "Terminal cost g", problem.horizon.map(|_| problem.terminal_cost)),
        ];
        let mut formulas = Vec::new();
        for (name, title, node) in nodes {
            if let Some(node) = node.filter(|&node| problem.graph.value(node).is_none()) {
                formulas.push((name, title, Kernel::compile(&problem.graph, &[node], problem.dim())?));
            }
        }
        Ok(Fields { solution, samples, fixed, times, formulas })
    }

    pub fn figures(&self, slice: &[usize]) -> Result<Vec<Figure>, Error> {
        let mut figures = if let [x, y] = *slice { self.planes([x, y])? } else { self.curves(slice[0])? };
        figures.extend((slice.len() > 1).then(|| Figure::new("course", self.samples.course(slice[0]))));
        Ok(figures)
    }

    /// `size` points along each axis, the first fastest, through where the controlled paths are at `time`.
    fn grid(&self, axes: &[(usize, &Axis)], size: usize, time: Option<f64>) -> Batch {
        let mut centre = self.samples.centre(time);
        self.fixed.iter().for_each(|&(coordinate, value)| centre[coordinate] = value);
        Batch::from_fn(centre.len(), size.pow(axes.len() as u32), |coordinate, point| {
            let Some(place) = axes.iter().position(|(varied, _)| *varied == coordinate) else {
                return centre[coordinate];
            };
            axes[place].1.at((point / size.pow(place as u32) % size) as f64 / (size - 1) as f64)
        })
    }

    fn half_way(&self) -> Option<f64> {
        self.solution.problem.horizon.map(|horizon| horizon / 2.0)
    }

    fn evaluate(&self, points: &Batch, time: Option<f64>) -> Result<Evaluation, Error> {
        self.solution.eval(Time::Shared(time.unwrap_or_default()), points)
    }

    fn curves(&self, coordinate: usize) -> Result<Vec<Figure>, Error> {
        let axis = self.samples.window(coordinate);
        let grid = |time| self.grid(&[(coordinate, &axis)], CURVE_POINTS, time);
        let points = grid(self.half_way());
        let plot = |title: &str, series: &[(Option<f64>, &[f64])]| {
            let values = series.iter().flat_map(|(_, values)| values.iter().copied());
            let mut plot = Plot::new(title, axis.clone(), Axis::around("", without_far_ends(values), 0.06));
            for ((time, values), &colour) in series.iter().zip(SERIES.iter().cycle()) {
                plot.line(points.coordinate(coordinate).iter().zip(*values).map(|(x, y)| [*x, *y]), colour, 1.8, 1.0);
                time.iter().for_each(|time| plot.key(format!("t = {}", short(*time, 4)), colour));
            }
            plot
        };
        let formula = |(name, title, kernel): &(&'static str, &str, Kernel)| {
            Figure::new(name, plot(title, &[(None, kernel.eval(&points).data())]))
        };
        let mut figures: Vec<Figure> = self.formulas.iter().map(formula).collect();
        let found: Vec<Evaluation> =
            self.times.iter().map(|&time| self.evaluate(&grid(time), time)).collect::<Result<_, _>>()?;
        let values: Vec<_> = self.times.iter().zip(&found).map(|(time, found)| (*time, &found.value[..])).collect();
        let controls: Vec<_> =
            self.times.iter().zip(&found).map(|(time, found)| (*time, found.control.coordinate(coordinate))).collect();
        for (name, title, series) in [("value", "Value", values), ("control", "Control", controls)] {
            let mut plot = plot(title, &series);
            let flags = (0..CURVE_POINTS).map(|point| found.iter().any(|found| found.extrapolated[point]));
            plot.veil(&flags.collect::<Vec<_>>().repeat(CURVE_POINTS), "extrapolated");
            figures.push(Figure::new(name, plot));
        }
        for (kind, (name, title, _)) in KINDS.into_iter().enumerate() {
            let mut plot = Plot::new(title, self.samples.time_axis(), axis.clone());
            self.samples.draw(&mut plot, kind, [None, Some(coordinate)]);
            figures.push(Figure::new(name, plot));
        }
        Ok(figures)
    }

    fn planes(&self, coordinates: [usize; 2]) -> Result<Vec<Figure>, Error> {
        let problem = &self.solution.problem;
        let [mut x, mut y] = coordinates.map(|coordinate| self.samples.window(coordinate));
        let longer = x.length().max(y.length());
        let has_angle = problem.angles.iter().any(|angle| coordinates.contains(&angle.form[0].0));
        if !has_angle && longer < 2.0 * x.length().min(y.length()) {
            [x, y] =
                [x, y].map(|axis| Axis::new(&axis.label, axis.at(0.5) - longer / 2.0, axis.at(0.5) + longer / 2.0));
        }
        let between = ((LARGEST_BATCH / problem.dim()).isqrt() / ARROWS).clamp(1, MOST_BETWEEN);
        let size = ARROWS * between + 1;
        let grid = |time| self.grid(&[(coordinates[0], &x), (coordinates[1], &y)], size, time);
        let shaded = |title: &str, values: &[f64], flagged: &[bool]| {
            let mut plot = Plot::new(title, x.clone(), y.clone());
            plot.contours(values, flagged);
            plot
        };
        let points = grid(self.half_way());
        let values: Vec<Batch> = self.formulas.iter().map(|(.., kernel)| kernel.eval(&points)).collect();
        let formula = |((name, title, _), values): (&(&'static str, &str, Kernel), &Batch)| {
            Figure::new(name, shaded(title, values.data(), &[]))
        };
        let mut figures: Vec<Figure> = self.formulas.iter().zip(&values).map(formula).collect();
        for (kind, (name, title, _)) in KINDS.into_iter().enumerate() {
            let mut plot = match (self.formulas.first(), values.first()) {
                (Some((_, ground, _)), Some(values)) => {
                    shaded(&format!("{title}, on the {}", lowered(ground)), values.data(), &[])
                }
                _ => Plot::new(title, x.clone(), y.clone()),
            };
            self.samples.draw(&mut plot, kind, coordinates.map(Some));
            figures.push(Figure::new(name, plot));
        }
        for (place, &time) in self.times.iter().enumerate() {
            let (points, when) =
                (grid(time), time.map_or("in the long run".into(), |time| format!("at t = {}", short(time, 4))));
            let Evaluation { value, control, extrapolated } = self.evaluate(&points, time)?;
            let pair = |batch: &Batch, point: usize| coordinates.map(|coordinate| batch.coordinate(coordinate)[point]);
            let strengths: Vec<f64> =
                (0..points.len()).map(|point| pair(&control, point)).map(|[u, v]| u.hypot(v)).collect();
            let marked = (0..points.len())
                .filter(|point| point % size % between == between / 2 && point / size % between == between / 2);
            let arrows: Vec<_> = marked.map(|point| (pair(&points, point), pair(&control, point))).collect();
            let mut plots = [
                shaded(&format!("Value {when}"), &value, &extrapolated),
                shaded(&format!("Control and its size {when}"), &strengths, &extrapolated),
            ];
            plots[1].arrows(&arrows, 0.85 / ARROWS as f64);
            for (name, mut plot) in ["value", "control"].into_iter().zip(plots) {
                plot.veil(&extrapolated, "extrapolated");
                figures.push(Figure { time: (self.times.len() > 1).then_some(place), ..Figure::new(name, plot) });
            }
        }
        Ok(figures)
    }
}

/// The range of the values, less steep walls and poles that would flatten the rest.
fn without_far_ends(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let [least, low, high, greatest] = quantiles(values, [0.0, 0.15, 0.85, 1.0])[..] else { return Vec::new() };
    let reach = if high > low { high - low } else { f64::INFINITY };
    vec![least.max(low - 5.0 * reach), greatest.min(high + reach)]
}

fn lowered(title: &str) -> String {
    title[..1].to_lowercase() + &title[1..]
}
