//! The neural method against closed forms, planted solutions, the grid and simulation.

use crate::support::{assert_close, assert_honest, repository};
use socc::numeric::simd;
use socc::{Batch, Method, Monitor, Options, Problem, Solution};

const TILTED: &str =
    "state x \n E = (x^2 - 1)^2 \n f = x^2 / 2 - x \n g = (x + 1)^2 \n beta = 1.7 \n T = 3 \n start = -0.8";

fn neural(tol: f64) -> Options {
    Options { method: Method::Neural, tol, ..Options::default() }
}

fn solved(problem: &Problem, options: &Options) -> Solution {
    let solution = socc::solve(problem, options).unwrap();
    assert!(solution.summary.converged, "{:?}", solution.summary);
    solution
}

/// The mean squared distance of two controls at some states, over the second's mean square.
fn distance(states: &[Vec<f64>], found: impl Fn(&[f64]) -> Vec<f64>, truth: impl Fn(&[f64]) -> Vec<f64>) -> f64 {
    let pairs: Vec<(f64, f64)> = states.iter().flat_map(|x| found(x).into_iter().zip(truth(x))).collect();
    pairs.iter().map(|(a, b)| (a - b).powi(2)).sum::<f64>() / pairs.iter().map(|(_, b)| b * b).sum::<f64>()
}

/// Solves by the network, and holds it to the default method at `states`.
#[track_caller]
fn assert_agrees(source: &str, states: &[Vec<f64>]) -> Solution {
    let problem = socc::parse(source, &[]).unwrap();
    let (learned, truth) = (solved(&problem, &neural(1e-4)), solved(&problem, &Options::default()));
    assert_ne!(truth.summary.method, Method::Neural);
    assert_honest(learned.summary.cost.unwrap(), truth.summary.cost.unwrap().estimate, 5e-3);
    let gap = truth.summary.lambda1.zip(truth.summary.lambda0).map_or(1.0, |(high, low)| high.estimate - low.estimate);
    for (found, known) in [learned.summary.lambda0, learned.summary.lambda1]
        .into_iter()
        .zip([truth.summary.lambda0, truth.summary.lambda1])
    {
        assert_eq!(found.is_some(), known.is_some());
        found.into_iter().zip(known).for_each(|(found, known)| assert_honest(found, known.estimate, 0.3 * gap));
    }
    for t in [0.3, 0.7, 0.97].map(|share| share * problem.horizon.unwrap()) {
        let apart = distance(states, |x| learned.control(x, t).unwrap(), |x| truth.control(x, t).unwrap());
        assert!(apart < 2e-3, "{apart} at t = {t}");
    }
    learned
}

fn line(from: f64, to: f64) -> Vec<Vec<f64>> {
    (0..=20).map(|step| vec![from + (to - from) * f64::from(step) / 20.0]).collect()
}

#[test]
fn a_tilted_well_agrees_with_the_grid() {
    assert_agrees(TILTED, &line(-1.0, 1.0));
}

#[test]
fn an_angle_with_a_current_agrees_with_the_grid() {
    let source =
        "state a period 3 \n drift = 1 - sin(2 * pi * a / 3) \n f = cos(2 * pi * a / 3) \n beta = 0.8 \n T = 2";
    let learned = assert_agrees(source, &line(0.0, 3.0));
    assert_close(learned.control(&[30.4], 1.0).unwrap()[0], learned.control(&[0.4], 1.0).unwrap()[0], 1e-9);
}

#[test]
fn a_noise_matrix_and_a_random_start_agree_with_the_closed_form() {
    let source = "state x[2] \n sigma = [[1, 0], [0.5, 2]] \n E = sum(x^2) / 2 \n f = x[1]^2 + x[1] * x[2] + x[2]^2 \n \
        g = x[1] \n beta = 3 \n T = 2 \n start = normal([1, -1], 0.5)";
    assert_agrees(source, &[vec![0.3, -0.4], vec![-0.2, 0.1], vec![0.5, 0.5]]);
}

#[test]
fn a_problem_with_no_ground_state_is_solved_on_the_whole_horizon() {
    let learned = assert_agrees("state x \n g = log(1 + x^2) \n beta = 0.5 \n T = 1", &line(-1.0, 1.0));
    assert_eq!((learned.summary.t_cut, learned.summary.lambda0.is_none()), (Some(0.0), true));
}

#[test]
fn a_planted_ground_state_of_a_rotating_chain_is_found() {
    // f is made so that V₀ = Σ x²/2 + log cosh(x + next)/2 has the cost rate 2.
    let source = "state x[4] \n fn next(i) = x[mod(i, 4) + 1] \n fn last(i) = x[mod(i + 2, 4) + 1] \n \
        let b = [next(i) - last(i) - x[i]^3 for i in 1..4] \n \
        let slope = [x[i] + (tanh(x[i] + next(i)) + tanh(last(i) + x[i])) / 2 for i in 1..4] \n \
        let curvature = sum(2 - tanh(x[i] + next(i))^2 for i in 1..4) \n \
        drift = b \n f = sum(slope^2) / 2 - dot(b, slope) - curvature / 4 + 2 \n beta = 2";
    let solution = solved(&socc::parse(source, &[]).unwrap(), &neural(1e-4));
    assert_honest(solution.summary.lambda0.unwrap(), 16.0, 2e-3);
    assert!(solution.summary.lambda1.is_none() && solution.summary.cost.is_none());
    let states: Vec<Vec<f64>> =
        (0..20).map(|k| (0..4).map(|i| 0.5 * f64::from(3 * i + 7 * k).sin()).collect()).collect();
    let link = |x: &[f64], i: usize| (x[i % 4] + x[(i + 1) % 4]).tanh();
    let truth = |x: &[f64]| (0..4).map(|i| -x[i] - (link(x, i) + link(x, i + 3)) / 2.0).collect();
    assert!(distance(&states, |x| solution.control(x, 0.0).unwrap(), truth) < 1e-4);
}

#[test]
fn the_ring_is_passed_on_both_sides() {
    // The start lies on a ridge, where φ₀ is 1e-16 of its peak.
    let problem = socc::load(repository("examples/ring.soc"), &[]).unwrap();
    let (learned, truth) = (solved(&problem, &neural(1e-3)), solved(&problem, &Options::default()));
    assert_honest(learned.summary.cost.unwrap(), truth.summary.cost.unwrap().estimate, 0.05);
    assert_honest(learned.summary.lambda1.unwrap(), truth.summary.lambda1.unwrap().estimate, 0.1);
    let ring: Vec<Vec<f64>> =
        line(-3.0, 3.0).iter().map(|angle| vec![3.54 * angle[0].cos(), 3.54 * angle[0].sin()]).collect();
    assert!(distance(&ring, |x| learned.control(x, 0.0).unwrap(), |x| truth.control(x, 0.0).unwrap()) < 1e-3);
}

#[test]
fn the_window_and_the_work_do_not_grow_with_the_horizon() {
    let solve = |horizon: &str| {
        solved(&socc::parse(TILTED, &[socc::Override::new("T", horizon)]).unwrap(), &neural(1e-3)).summary
    };
    let (short, long) = (solve("40"), solve("40000"));
    assert!(40000.0 - long.t_cut.unwrap() <= 1.01 * (40.0 - short.t_cut.unwrap()));
    assert!(long.history.len() <= short.history.len());
}

#[test]
fn the_seed_alone_fixes_the_result() {
    let problem = socc::parse(TILTED, &[]).unwrap();
    let control = |threads: usize, seed: u64| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| solved(&problem, &Options { seed, ..neural(1e-2) })).control(&[0.3], 2.5).unwrap()
    };
    let first = control(1, 5);
    assert_eq!(first, control(3, 5));
    assert_ne!(first, control(2, 6));
}

#[test]
fn a_stopped_solve_says_so_and_a_resumed_one_needs_no_warming_up() {
    let problem = socc::parse(TILTED, &[]).unwrap();
    let stopped = socc::solve_monitored(&problem, &neural(1e-4), &Monitor::new().with_max_time(Some(0.0))).unwrap();
    assert!(!stopped.summary.converged && stopped.summary.relative_error > 1e-2);
    let rough = solved(&problem, &neural(1e-2));
    let resumed = solved(&problem, &Options { warm_start: rough.resume, ..neural(1e-4) });
    assert!(resumed.summary.history.iter().all(|step| step.stage != "warming up"));
}

#[test]
fn levels_and_eigenfunctions_agree_with_the_grid() {
    let sources =
        ["state x \n E = x^4 / 4 \n f = x / 3 \n beta = 1.5", "state a period 2 * pi \n E = cos(a) / 2 \n f = sin(a)"];
    for source in sources {
        let (problem, points) = (socc::parse(source, &[]).unwrap(), Batch::from_points(1, &[[-1.0], [-0.6], [0.5]]));
        let [learned, truth] = [Method::Neural, Method::Grid].map(|method| {
            socc::spectrum(&problem, 3, &Options { method, ..Options::default() }, &Monitor::new()).unwrap()
        });
        assert!(learned.converged);
        learned
            .eigenvalues
            .iter()
            .zip(&truth.eigenvalues)
            .for_each(|(found, known)| assert_honest(*found, known.estimate, 0.1));
        let [found, known] = [learned, truth].map(|spectrum| (spectrum.eigenfunctions)(&points).unwrap());
        found.data().iter().zip(known.data()).for_each(|(found, known)| assert_close(found.abs(), known.abs(), 0.06));
    }
}

#[test]
fn vector_functions_match_the_standard_ones() {
    for x in (-700..700_i32).map(|step| f64::from(step) * 0.999_f64.powi(step.abs() * 3)) {
        assert_close(simd::exp(x) / x.exp(), 1.0, 1e-15);
        assert_close(simd::ln(x.exp()), x, 1e-15);
        assert_close(simd::softplus(x) / x.exp().ln_1p(), 1.0, 1e-15);
        assert_close(simd::sigmoid(x) * (1.0 + (-x).exp()), 1.0, 1e-15);
    }
}

#[test]
fn seven_particles_cost_what_the_solve_predicts() {
    let solution = solved(&socc::load(repository("examples/seven_particles.soc"), &[]).unwrap(), &neural(3e-2));
    let predicted = solution.summary.cost.unwrap() + solution.summary.excess_cost;
    let simulated =
        solution.simulate(&socc::simulate::Options { paths: 1024, ..Default::default() }).unwrap().cost.unwrap();
    assert_honest(simulated.widened(predicted.error), predicted.estimate, 0.15);
}

#[test]
fn a_process_that_escapes_when_free_is_held() {
    // Each also has a solution of zero residual under which it escapes.
    for (energy, cost) in [("-x^2 / 2", "x^2"), ("-x^2 / 2", "x^2 / 100"), ("-x^2 / 2 - x^4 / 8", "x^6 / 4")] {
        assert_agrees(
            &format!("state x \n E = {energy} \n f = {cost} \n g = x^2 + x^4 \n beta = 2 \n T = 12 \n start = 0.3"),
            &line(-0.6, 0.6),
        );
    }
}

#[test]
fn a_crossing_that_free_paths_never_make_is_found() {
    // The barrier is 60 nats high, and the far well is worth 72.
    let source = "state x \n E = 5 * (x^2 - 1)^2 \n g = 3 * (x - 1)^2 \n beta = 6 \n T = 1 \n start = -1";
    let problem = socc::parse(source, &[]).unwrap();
    let (learned, truth) = (solved(&problem, &neural(1e-3)), solved(&problem, &Options::default()));
    assert_honest(learned.summary.cost.unwrap(), truth.summary.cost.unwrap().estimate, 0.02);
    assert_honest(learned.summary.lambda1.unwrap(), truth.summary.lambda1.unwrap().estimate, 20.0);
}
