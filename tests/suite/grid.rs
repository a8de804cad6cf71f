//! The grid method against closed forms, planted solutions, quadrature and published levels.

use crate::support::{assert_close, assert_honest, repository};
use socc::{Batch, Method, Monitor, Options, Solution, Spectrum, Time};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

fn options() -> Options {
    Options { method: Method::Grid, ..Options::default() }
}

fn solve(source: &str) -> Solution {
    let solution = socc::solve(&socc::parse(source, &[]).unwrap(), &options()).unwrap();
    assert!(solution.summary.converged && solution.summary.method == Method::Grid);
    solution
}

fn spectrum(source: &str, count: usize) -> Spectrum {
    let found = socc::spectrum(&socc::parse(source, &[]).unwrap(), count, &options(), &Monitor::new()).unwrap();
    assert!(found.converged && found.method == Method::Grid);
    found
}

fn integral(from: f64, to: f64, integrand: impl Fn(f64) -> f64) -> f64 {
    let step = (to - from) / 20_000.0;
    (0..20_000).map(|index| step * integrand(from + (f64::from(index) + 0.5) * step)).sum()
}

/// For the drift −ax, f = px² and g = qx², V = P x² + ∫P/β. This gives P and ∫P with the time `left`.
fn riccati([a, p, q]: [f64; 3], left: f64) -> (f64, f64) {
    let rate = (a * a + 2.0 * p).sqrt();
    let (ratio, angle) = ((2.0 * q + a) / rate, rate * left);
    let size = angle.cosh() + ratio * angle.sinh();
    ((rate * (angle.sinh() + ratio * angle.cosh()) / size - a) / 2.0, (size.ln() - a * left) / 2.0)
}

#[test]
fn regulators_are_right_up_to_the_horizon_from_a_random_start() {
    for a in [0.7, -1.0] {
        let solution = solve(&format!(
            "state x \n E = {a} * x^2 / 2 \n f = x^2 \n g = x^2 / 4 \n beta = 3 \n T = 20 \n start = normal(1, 0.3)"
        ));
        for (left, x) in [(20.0, 1.5), (3.0, -0.6), (0.4, 0.9), (1e-3, -0.8), (1e-9, 0.5), (0.0, 0.7)] {
            let (curvature, spent) = riccati([a, 1.0, 0.25], left);
            assert_close(solution.control(&[x], 20.0 - left).unwrap()[0], -2.0 * curvature * x, 1e-6);
            assert_close(solution.value(&[x], 20.0 - left).unwrap(), curvature * x * x + spent / 3.0, 1e-7);
        }
        let ((curvature, spent), rate, summary) =
            (riccati([a, 1.0, 0.25], 20.0), (a * a + 2.0).sqrt(), solution.summary);
        assert_honest(summary.cost.unwrap(), curvature * 1.09 + spent / 3.0, 1e-8);
        assert_honest(summary.lambda0.unwrap(), 3.0 * (rate - a), 1e-8);
        assert_honest(summary.lambda1.unwrap(), 3.0 * (3.0 * rate - a), 1e-8);
        assert!((5.0..19.0).contains(&summary.t_cut.unwrap()));
    }
}

#[test]
fn levels_agree_with_published_ones() {
    let cases: [(&str, &[f64], f64); 3] = [
        // The quartic oscillator, the Pullen–Edmonds potential, and the torus of Han, Lu and Zhou.
        ("state x \n f = x^4 / 2", &[1.060_362_090_484_183, 3.799_673_029_801_4], 1e-13),
        ("state x \n state y \n f = (1 + x^2) * (1 + y^2) / 2", &[3.195_918_09, 5.526_743_87, 5.526_743_87], 3e-9),
        (
            "state x[2] period 2 * pi \n f = dot([0.814723686393179, 0.905791937075619], cos(x)) / 2",
            &[-0.591_624_518_674_115],
            1e-14,
        ),
    ];
    for (source, levels, digits) in cases {
        let found = spectrum(source, levels.len()).eigenvalues;
        found.iter().zip(levels).for_each(|(found, &level)| assert_honest(found.widened(digits), level, 1e-8));
    }
}

#[test]
fn a_deeper_well_far_from_the_start_is_found() {
    // Each well is harmonic, with its lowest level 1 above its floor.
    let found = spectrum("state x \n f = min(x^2, (x - 40)^2 - 5) / 2", 4).eigenvalues;
    found.iter().zip([-4.0, -2.0, 0.0, 1.0]).for_each(|(&found, level)| assert_honest(found, level, 1e-8));
}

#[test]
fn eigenfunctions_are_right_where_the_weight_is_tiny() {
    // With no running cost they are Hermite polynomials. At x = 4 the weight is 1e-14.
    let points = [0.3, -2.0, 4.0];
    let found =
        (spectrum("state x \n E = x^2 / 2 \n beta = 2", 3).eigenfunctions)(&Batch::new(1, 3, points.into())).unwrap();
    let norm = (2.0 / std::f64::consts::PI).powf(0.25);
    for (index, x) in points.into_iter().enumerate() {
        let hermite = [1.0, 2.0 * x, (4.0 * x * x - 1.0) / 2_f64.sqrt()];
        found.point(index).into_iter().zip(hermite).for_each(|(found, truth)| assert_close(found, norm * truth, 1e-5));
    }
}

#[test]
fn a_gap_below_rounding_keeps_its_digits() {
    let summary = solve("state x \n E = 5 * (x^2 - 1)^2 \n beta = 3").summary;
    // Kramers' formula in its exact form is off by about the gap itself, which is 2e-11.
    let barrier = |x: f64| 30.0 * (x * x - 1.0).powi(2);
    let truth = 2.0 / integral(0.0, 3.0, |x| (-barrier(x)).exp()) / integral(-1.0, 1.0, |x| barrier(x).exp());
    assert_close((summary.lambda1.unwrap().estimate - summary.lambda0.unwrap().estimate) / truth, 1.0, 1e-5);
}

#[test]
fn the_ring_is_right_where_its_ground_state_is_tiny() {
    let solution = solve(&std::fs::read_to_string(repository("examples/ring.soc")).unwrap());
    // From differences of order 8 with sparse inverse iteration, which are good to 1e-5.
    assert_close(solution.summary.lambda0.unwrap().estimate, -13.392_127, 1e-5);
    assert_close(solution.summary.cost.unwrap().estimate, 2.602_548, 1e-5);
    let (point, controls) = ([3.46414, 0.37576], [[-0.649_186, 5.051_557], [-0.653_345, 5.082_244]]);
    let found = [solution.control(&point, 0.0625).unwrap(), solution.long_run_control(&point).unwrap()];
    found.concat().into_iter().zip(controls.concat()).for_each(|(found, truth)| assert_close(found, truth, 1e-4));
}

#[test]
fn a_planted_value_is_found_under_a_rotating_drift_on_a_cylinder() {
    // V₀ = v²/2 + v sin(a)/3 − cos(a), with a cost rate of 1.
    let solution = solve(
        "state a period 2 * pi \n state v \n let b = [1 + v, -v - sin(a)] \n drift = b \n beta = 1.5 \n \
         let slope = [v * cos(a) / 3 + sin(a), v + sin(a) / 3] \n \
         f = 1 + sum(slope^2) / 2 - dot(b, slope) - (1 + cos(a) - v * sin(a) / 3) / 3",
    );
    assert_honest(solution.summary.lambda0.unwrap(), 4.5, 1e-6);
    assert!(solution.summary.lambda1.is_none() && solution.summary.cost.is_none());
    for [a, v] in [[0.4_f64, 0.5], [-2.0, -0.7], [40.0, 0.1]] {
        let found = solution.long_run_control(&[a, v]).unwrap();
        assert_close(found[0], -v * a.cos() / 3.0 - a.sin(), 1e-4);
        assert_close(found[1], -v - a.sin() / 3.0, 1e-4);
    }
}

#[test]
fn kinks_and_jumps_with_no_ground_state_get_honest_errors() {
    type Cost = fn(f64) -> f64;
    let costs: [(&str, Cost); 2] =
        [("abs(y)", f64::abs), ("if y > 0 then 0 else 0.3", |y| if y > 0.0 { 0.0 } else { 0.3 })];
    for ((formula, cost), place) in costs.into_iter().flat_map(|cost| [(cost, 0.3), (cost, -0.77)]) {
        let problem =
            socc::parse(&format!("state x \n let y = x - ({place}) \n g = {formula} \n beta = 2 \n T = 1.5"), &[]);
        let solution = socc::solve(&problem.unwrap(), &Options { tol: 0.1, ..options() }).unwrap();
        let mean = integral(-9.0, 9.0, |y| (-2.0 * cost(y) - (y + place).powi(2) / 1.5).exp())
            / (1.5 * std::f64::consts::PI).sqrt();
        assert_honest(solution.summary.cost.unwrap().widened(1e-7), -mean.ln() / 2.0, 5e-3);
        assert!(solution.summary.lambda0.is_none() && solution.policy.long_run.is_none());
    }
}

#[test]
fn three_coupled_coordinates_agree_with_their_normal_modes() {
    let solution = solve(
        "state x[3] \n let y = [[1, 2, 2], [2, 1, -2], [2, -2, 1]] @ x / 3 \n E = dot([1, 0.5, 1.5], y^2) / 2 \n \
         f = sum(y^2) \n g = y[1]^2 / 2 \n beta = 2 \n T = 0.5 \n start = [0.3, 0, 0]",
    );
    let modes = [([1.0, 1.0, 0.5], 0.1), ([0.5, 1.0, 0.0], 0.2), ([1.5, 1.0, 0.0], 0.2)];
    let cost = modes.map(|(mode, y)| riccati(mode, 0.5).0 * y * y + riccati(mode, 0.5).1 / 2.0);
    assert_honest(solution.summary.cost.unwrap(), cost.iter().sum(), 1e-5);
}

#[test]
fn long_horizons_add_the_cost_rate_also_under_a_current() {
    for problem in [
        "state x \n E = 2 * (x^2 - 1)^2 \n f = (x^2 - 1)^2 \n g = x",
        "state x period 2 * pi \n drift = 0.2 - sin(2 * x) \n f = cos(x) / 9",
    ] {
        let [short, long] = ["1e5", "1e8"].map(|horizon| solve(&format!("{problem} \n beta = 2 \n T = {horizon}")));
        let added = long.summary.cost.unwrap() + short.summary.cost.unwrap().scaled(-1.0);
        assert_close(added.estimate / (1e8 - 1e5), short.cost_rate().unwrap().estimate, 1e-9);
    }
}

#[test]
fn a_long_horizon_pays_for_crossing_a_high_barrier() {
    let solution = solve("state x \n E = 5 * (x^2 - 1)^2 \n f = (x - 1)^2 / 4 \n beta = 10 \n T = 100 \n start = -1");
    // Staying would cost 100. Crossing costs twice the barrier, and a little for the time that it takes.
    assert!((10.0..10.5).contains(&solution.summary.cost.unwrap().estimate));
}

#[test]
fn outside_the_grid_points_are_flagged_and_brought_back() {
    let solution = solve("state x[2] \n let r2 = sum(x^2) \n E = -r2^2 / 4 \n f = r2^3 + x[1] * x[2] \n T = 1");
    let around = |radius: f64| {
        (0..24).map(move |turn| [(0.27 * f64::from(turn)).cos(), (0.27 * f64::from(turn)).sin()].map(|x| radius * x))
    };
    let points: Vec<_> = [0.5, 3.5, 4.5, 6.0, 10.0, 300.0].into_iter().flat_map(around).collect();
    let batch = Batch::from_points(2, &points);
    for found in [solution.eval(Time::Shared(0.2), &batch).unwrap(), solution.eval_long_run(&batch).unwrap()] {
        for (index, [x, y]) in points.iter().enumerate() {
            let (square, control) = (x * x + y * y, found.control.point(index));
            assert_eq!(found.extrapolated[index], square > 1.0);
            assert!(square * square + x * control[0] + y * control[1] < 0.0, "the drift wins at {x}, {y}");
        }
    }
}

#[test]
fn an_interrupt_keeps_the_last_grid_with_its_error() {
    let flag = Arc::new(AtomicBool::new(false));
    let monitor = Monitor::new().with_interrupt(flag.clone());
    let monitor = monitor
        .with_callback(move |progress| flag.store(progress.error.is_some_and(|error| error < 1e-2), Ordering::Relaxed));
    let problem = socc::parse("state x \n E = x^2 / 2 \n f = x^2 \n g = 2 * x^2 \n T = 1 \n start = 1", &[]).unwrap();
    let summary = socc::solve_monitored(&problem, &Options { tol: 1e-12, ..options() }, &monitor).unwrap().summary;
    let (curvature, spent) = riccati([1.0, 1.0, 2.0], 1.0);
    assert!(!summary.converged && summary.relative_error > 1e-8);
    assert_honest(summary.cost.unwrap(), curvature + spent, 0.01);
}

#[test]
fn what_no_grid_holds_is_refused() {
    for (source, cause) in [
        ("state x[4] \n f = sum(x^2)^2", "at most 3"),
        (
            "state a period 2 * pi \n state v \n sigma = [[1, 0], [0.5, 1]] \n f = (v - cos(a))^2",
            "sigma mixes an angle",
        ),
    ] {
        let refusal = socc::solve(&socc::parse(source, &[]).unwrap(), &options()).unwrap_err();
        assert!(refusal.messages()[0].text.contains(cause), "{refusal:?}");
    }
}
