//! One contract for every kind of policy.

use crate::kinds::{self, HORIZON, samples};
use crate::support::assert_close;
use socc::policy::Output;
use socc::{Batch, Solution, Time};

const POINTS: usize = 300;

#[test]
fn the_control_is_minus_sigma_transposed_times_the_gradient() {
    for (name, solution) in kinds::all() {
        let (dim, step) = (solution.problem.dim(), 1e-6);
        let (times, points) = samples(dim, 40);
        let found = solution.eval(Time::Each(&times), &points).unwrap();
        let sigma = solution.problem.sigma.as_ref().map(|sigma| sigma.matrix.dense());
        for column in 0..dim.min(8) {
            let entry = |row: usize| sigma.as_ref().map_or(f64::from(row == column), |sigma| sigma[(row, column)]);
            let [ahead, behind] = [step, -step].map(|by| {
                let moved = Batch::from_fn(dim, 40, |row, point| points.coordinate(row)[point] + by * entry(row));
                solution.eval(Time::Each(&times), &moved).unwrap().value
            });
            for (point, u) in found.control.coordinate(column).iter().enumerate() {
                let slope = (ahead[point] - behind[point]) / (2.0 * step);
                let allowed = 1e-6 * slope.abs().max(1.0) + 1e-8 * found.value[point].abs();
                assert!(
                    (u + slope).abs() < allowed,
                    "{name}: u{column} is {u} at point {point}, and the slope {slope}"
                );
            }
        }
    }
}

#[test]
fn a_point_gets_the_same_answer_alone_in_a_crowd_and_from_a_gauge() {
    for (_, solution) in kinds::all() {
        let (times, points) = samples(solution.problem.dim(), POINTS);
        let each = solution.eval(Time::Each(&times), &points).unwrap();
        let mut gauge = solution.policy.optimal().unwrap().gauge(Output::Control).unwrap();
        for point in [0, 1, 9, 57, 58, POINTS - 1] {
            let (time, state) = (times[point], points.point(point));
            let crowd = solution.eval(Time::Shared(time), &points).unwrap();
            let mut held = Batch::zeros(points.width(), POINTS);
            gauge.read(time, points.data(), held.data_mut());
            assert_close(crowd.value[point], each.value[point], 1e-11);
            assert_close(solution.value(&state, time).unwrap(), each.value[point], 1e-11);
            assert_eq!(crowd.extrapolated[point], each.extrapolated[point]);
            for other in [solution.control(&state, time).unwrap(), crowd.control.point(point), held.point(point)] {
                other.iter().zip(each.control.point(point)).for_each(|(&a, b)| assert_close(a, b, 1e-10));
            }
        }
    }
}

#[test]
fn a_saved_policy_gives_the_same_bits() {
    for (name, solution) in kinds::all() {
        let mut bytes = Vec::new();
        solution.write(&mut bytes).unwrap();
        let (times, points) = samples(solution.problem.dim(), POINTS);
        let [before, after] = [solution, &Solution::from_bytes(&bytes, name).unwrap()]
            .map(|solution| solution.eval(Time::Each(&times), &points).unwrap());
        assert_eq!(
            (before.value, before.control, before.extrapolated),
            (after.value, after.control, after.extrapolated)
        );
    }
}

#[test]
fn a_solved_value_ends_at_the_terminal_cost_and_starts_at_the_cost() {
    for (name, solution @ Solution { problem, summary, .. }) in kinds::SOLVED.iter() {
        let state: Vec<_> = (0..problem.dim()).map(|index| 0.4 - 0.3 * index as f64).collect();
        let terminal = problem.graph.evaluate(problem.terminal_cost, &state);
        assert_close(solution.value(&state, HORIZON).unwrap(), terminal, 1e-5);
        assert_close(solution.value(&problem.start.mean, 0.0).unwrap(), summary.cost.unwrap().estimate, 0.03);
        let far = Batch::from_points(problem.dim(), &[state, vec![1e3; problem.dim()]]);
        let found = solution.eval(Time::Shared(1.0), &far).unwrap();
        assert!(found.control.data().iter().all(|u| u.is_finite()), "{name}");
        assert_eq!(found.extrapolated, [false, ["grid", "solved_blocks", "neural"].contains(name)], "{name}");
    }
}

#[test]
fn a_table_gives_back_the_smooth_function_that_filled_it() {
    for (dim, order, tolerance) in [(1, 4, 3e-4), (1, 12, 1e-8), (2, 8, 1e-6), (3, 7, 1e-5)] {
        let (times, points) = samples(dim, POINTS);
        let found = kinds::grid(dim, order).eval(Time::Each(&times), &points).unwrap();
        for (point, &time) in times.iter().enumerate() {
            let state = points.point(point);
            assert_eq!(found.extrapolated[point], state.iter().any(|&x| x > 2.0));
            if state[..dim - 1].iter().all(|x| x.abs() < 2.0) {
                assert_close(found.value[point], kinds::tabulated(&[&[time], &state[..]].concat()), tolerance);
            }
        }
    }
}

#[test]
fn blocks_add_their_values_and_keep_their_coordinates() {
    let blocks = &kinds::BY_HAND.iter().find(|kind| kind.0 == "blocks").unwrap().1;
    let (x, t) = ([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], 0.8);
    let pairs = kinds::tabulated(&[t, x[4], x[0]]) + kinds::tabulated(&[t, x[2], x[5]]);
    let singles: f64 = [1, 3, 6].iter().map(|&index| kinds::tabulated(&[t, x[index]])).sum();
    assert_close(blocks.value(&x, t).unwrap(), pairs + singles, 1e-5);
}
