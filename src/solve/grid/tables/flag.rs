//! Marks as extrapolated whatever the grid does not resolve, and wherever the last two grids disagree.

use super::{Tabled, Timing, read_clock};
use crate::diagnostic::Error;
use crate::model::Problem;
use crate::policy::{Axis, Builder, Evaluation, Program, Time};
use crate::solve::grid::clock::Clock;
use crate::solve::grid::lattice::Lattice;
use crate::solve::grid::scheme::Grid;

/// The squared difference of two controls, over their typical square, beyond which neither is believed.
const DOUBTFUL: f64 = 1e-2;
const MOMENTS: usize = 10;

/// `typical` is the control's mean square on the paths.
pub fn flagged(
    problem: &Problem,
    grid: &Grid,
    tabled: &Tabled,
    coarser: &Program,
    typical: f64,
) -> Result<Program, Error> {
    let (dim, Tabled { program, resolved, timing }) = (problem.dim(), tabled);
    let lattice = Lattice::filling(&grid.lattice.spans(), [256, 64, 24][dim - 1]);
    let all = lattice.points();
    let nearest: Vec<usize> = (0..all.len()).map(|node| grid.lattice.nearest(&all.point(node))).collect();

    let clock = timing.as_ref().map(|timing| Clock::even(timing.clock.unit, timing.clock.length(), MOMENTS));
    let clock = clock.as_ref();
    let mut doubts = vec![1.0; clock.map_or(1, Clock::ticks) * lattice.size()];
    for (tick, doubts) in doubts.chunks_mut(lattice.size()).enumerate() {
        let layer = |(own, clock): (&Timing, &Clock)| own.clock.readings.partition_point(|&z| z < clock.readings[tick]);
        let resolved = &resolved[timing.as_ref().zip(clock).map_or(0, layer).min(resolved.len() - 1)];
        let nodes: Vec<usize> = (0..all.len()).filter(|&node| resolved[nearest[node]]).collect();
        let points = all.select(&nodes);
        // At the horizon itself both programs are g, which says nothing of the moments before.
        let left = clock.map_or(0.0, |clock| 2.0 * problem.beta * clock.time(tick).max(0.1 * clock.time(1)));
        let time = Time::Shared((problem.horizon.unwrap_or(0.0) - left).max(0.0));
        let (Evaluation { control, .. }, other) = (program.eval(time, &points)?, coarser.eval(time, &points)?.control);
        for (point, &node) in nodes.iter().enumerate() {
            let pairs = (0..dim).map(|axis| (control.coordinate(axis)[point], other.coordinate(axis)[point]));
            let (miss, size) =
                pairs.fold((0.0, typical), |(miss, size), (u, v)| (miss + (u - v).powi(2), size + u * u));
            doubts[node] = if miss.is_finite() { (miss / (DOUBTFUL * size)).log10().clamp(-1.0, 1.0) } else { 1.0 };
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
