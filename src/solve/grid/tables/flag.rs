//! Marks as extrapolated whatever lies outside the grid, and wherever the last two grids disagree.

use super::read_clock;
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::policy::{Axis, Builder, Evaluation, Program, Time};
use crate::solve::grid::clock::Clock;
use crate::solve::grid::lattice::Lattice;
use crate::solve::grid::scheme::Grid;

/// The squared difference of two controls, over their typical square, beyond which neither is believed.
const DOUBTFUL: f64 = 1e-2;
const MOMENTS: usize = 10;

/// `typical` is the control's mean square on the paths. With no `clock`, the programs ignore the time.
pub fn flagged(
    problem: &Problem,
    grid: &Grid,
    clock: Option<&Clock>,
    [program, coarser]: [&Program; 2],
    typical: f64,
) -> Result<Program, Error> {
    let dim = problem.dim();
    let lattice = Lattice::filling(&grid.lattice.spans(), [256, 64, 24][dim - 1]);
    let points = lattice.points();
    let depth = grid.spread(grid.depth.iter().copied(), f64::INFINITY);
    let is_trusted = |&node: &usize| depth[grid.lattice.nearest(&points.point(node))] < grid.trusted;
    let nodes: Vec<usize> = (0..lattice.size()).filter(is_trusted).collect();
    let points = points.select(&nodes);

    let clock = clock.map(|clock| Clock::even(clock.unit, clock.length(), MOMENTS));
    let clock = clock.as_ref();
    let mut doubts = vec![1.0; clock.map_or(1, Clock::ticks) * lattice.size()];
    for (tick, doubts) in doubts.chunks_mut(lattice.size()).enumerate() {
        // At the horizon itself both programs are g, which says nothing of the moments before.
        let left = clock.map_or(0.0, |clock| 2.0 * problem.beta * clock.time(tick).max(0.1 * clock.time(1)));
        let time = Time::Shared((problem.horizon.unwrap_or(0.0) - left).max(0.0));
        let (Evaluation { control, .. }, other) = (program.eval(time, &points)?, coarser.eval(time, &points)?.control);
        for (point, &node) in nodes.iter().enumerate() {
            let pairs = (0..dim).map(|axis| (control.coordinate(axis)[point], other.coordinate(axis)[point]));
            let (miss, size) =
                pairs.fold((0.0, typical), |(miss, size), (u, v)| (miss + (u - v).powi(2), size + u * u));
            doubts[node] = (miss / (DOUBTFUL * size)).log10().min(1.0).max(-1.0);
        }
    }

    let mut builder = Builder::new(dim);
    let value = builder.call(program, builder.state()).value;
    let clock = clock.map(|clock| (Axis::uneven(clock.readings.clone(), 2), read_clock(&mut builder, problem, clock)));
    let mut outside = vec![lattice.look_up(&mut builder, clock, doubts, 2)];
    for (axis, span) in lattice.spans().into_iter().enumerate().filter(|(_, span)| !span.periodic) {
        let x = builder.gather(builder.state(), &[axis]);
        let low = builder.scalar(span.low);
        outside.extend([builder.sub(low, x), builder.shift(x, -span.high)]);
    }
    let outside = builder.concat(&outside);
    Ok(builder.finish(value, Some(outside)))
}
