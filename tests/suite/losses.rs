//! The paper's losses: each gradient against differences of the loss's definition, and each minimum.

use crate::support::{Folder, assert_close, assert_honest, repository};
use socc::numeric::random::{normal, stream};
use socc::solve::neural::paper::audit::*;
use socc::solve::{Correction, Loss, Optimizer};
use socc::{Estimate, Options, Problem};
use std::iter::zip;

const BETA: f64 = 2.0;
const T: f64 = 0.8;
const ONES: Row = [1.0; LANES];

/// The drift's Jacobian is not symmetric, so a missing transpose shows.
const ROTATING: &str = "let b = [-x + y / 2, -y - x^3 / 4] \n drift = b \n T = 0.8 \n start = normal([0.5, -0.4], 0.3)";
const GRADIENT: &str = "let b = [-x - y / 4, -y - x / 4] \n E = (x^2 + y^2) / 2 + x * y / 4";

/// Its running cost makes g the value at all times, with a cost rate of zero.
fn planted(drift: &str) -> Problem {
    let source = format!(
        "state x \n state y \n beta = 2 \n {drift} \n g = x^2 / 2 + x^4 / 8 + y^2 + x * y / 2
        let slope = [x + x^3 / 2 + y / 2, 2 * y + x / 2]
        f = dot(slope, slope) / 2 - dot(b, slope) - (3 + 3 * x^2 / 2) / 4"
    );
    socc::parse(&source, &[]).unwrap()
}

struct Bench {
    problem: Problem,
    dynamics: Dynamics,
    exact: Network,
}

impl Bench {
    fn new(drift: &str) -> Self {
        let problem = planted(drift);
        let dynamics = Dynamics::new(&problem).unwrap();
        Bench { exact: network(&problem, &dynamics).unwrap(), problem, dynamics }
    }

    fn slopes(&self) -> Slopes {
        Slopes::new(&self.problem).unwrap()
    }

    fn direction(&self, seed: u64) -> Vec<f64> {
        let mut random = stream(seed, 0);
        (0..self.exact.design.size()).map(|_| normal(&mut random)).collect()
    }

    fn inexact(&self) -> Network {
        moved(&self.exact, &self.direction(0), 0.02)
    }

    fn trail<'a>(&'a self, network: &'a Network, fineness: f64, seed: u64) -> Trail<'a> {
        trail(&self.dynamics, network, T, fineness, seed).unwrap()
    }

    /// SOCM with matrices fitted under `network`.
    fn socm(&self, network: &Network) -> Socm {
        let mut socm = Socm::new(self.slopes(), 2, T, 0.1);
        socm.learn(&mut [self.trail(network, 0.5, 999)].into_iter());
        socm
    }

    #[track_caller]
    fn assert_gradient(&self, objective: &dyn Objective, trail: &Trail, loss: impl Fn(&Network) -> f64) {
        for direction in (1..4).map(|seed| self.direction(seed)) {
            let [above, below] = [1e-6, -1e-6].map(|by| loss(&moved(trail.network, &direction, by)));
            assert_close(slope(objective, trail, &direction) / ((above - below) / 2e-6), 1.0, 1e-4);
        }
    }
}

fn moved(network: &Network, direction: &[f64], by: f64) -> Network {
    network.stepped(&direction.iter().map(|step| by * step).collect::<Vec<_>>())
}

fn slope(objective: &dyn Objective, trail: &Trail, direction: &[f64]) -> f64 {
    zip(Gradient::of(objective, trail).iter(), direction).map(|(a, b)| a * b).sum()
}

fn mean(values: Row) -> f64 {
    values.iter().sum::<f64>() / LANES as f64
}

fn variance(values: Row) -> f64 {
    let centre = mean(values);
    mean(values.map(|value| (value - centre).powi(2)))
}

fn minus(a: &[Row], b: &[Row]) -> Vec<Row> {
    plus(a, &[-1.0; LANES], b)
}

/// The gradient of a function of the state, by differences.
fn differences(state: &[Row], function: impl Fn(&[Row]) -> Row) -> Vec<Row> {
    let along = |index: usize| {
        let [above, below] = [1e-5, -1e-5].map(|by| {
            let mut state = state.to_vec();
            state[index] = state[index].map(|x| x + by);
            function(&state)
        });
        row(|lane| (above[lane] - below[lane]) / 2e-5)
    };
    (0..state.len()).map(along).collect()
}

/// `∇(along·b + weight f)`.
fn running_slope(dynamics: &Dynamics, state: &[Row], along: &[Row], weight: f64) -> Vec<Row> {
    differences(state, |state| {
        let forces = dynamics.forces(state);
        plus(&[dot_rows(forces.drift(), along)], &[weight; LANES], &[*forces.cost()])[0]
    })
}

/// Each path's cost and `∫u·dW/√β`, when another network steers through the same noise.
fn replayed(trail: &Trail, network: &Network) -> (Row, Row) {
    let (mut state, mut cost, mut noise) = (trail.start.state.clone(), [0.0; LANES], [0.0; LANES]);
    for step in &trail.steps {
        let before = network.at(&Points { state: state.clone(), left: step.origin().left });
        let halfway = Points { state: plus(&state, &[0.5; LANES], &step.kick), left: step.halfway.left };
        let (forces, jet) = (trail.dynamics.forces(&halfway.state), network.at(&halfway));
        let (effort, push) = (dot_rows(jet.gradient(), jet.gradient()), dot_rows(before.gradient(), &step.kick));
        cost = row(|lane| cost[lane] + step.length[lane] * (0.5 * effort[lane] + forces.cost()[lane]));
        noise = row(|lane| noise[lane] - push[lane]);
        state = plus(&plus(&state, &ONES, &step.kick), &step.length, &minus(forces.drift(), jet.gradient()));
    }
    (plus(&[cost], &ONES, &[trail.dynamics.terminal_cost(&state)])[0], noise)
}

/// The replayed paths' cost and noise, less the value that the trail's network gives their starts.
fn surplus(trail: &Trail, network: &Network) -> Row {
    let ((cost, noise), first) = (replayed(trail, network), trail.network.at(&trail.start));
    row(|lane| cost[lane] + noise[lane] - first.value()[lane])
}

#[test]
fn relative_entropy_and_fbsde_differentiate_through_the_paths() {
    let bench = Bench::new(ROTATING);
    let network = bench.inexact();
    let trail = bench.trail(&network, 1.0, 0);
    bench.assert_gradient(&RelativeEntropy(bench.slopes()), &trail, |network| mean(replayed(&trail, network).0));
    bench.assert_gradient(&Fbsde(bench.slopes()), &trail, |network| {
        let initial = surplus(&trail, network);
        (mean(initial) + BETA * variance(initial)) / 3.0
    });
}

#[test]
fn log_variance_holds_the_paths_fixed() {
    let bench = Bench::new(ROTATING);
    let network = moved(&bench.exact, &bench.direction(0), 0.1);
    let trail = bench.trail(&network, 0.02, 0);
    let by_ito = |other: &Network| {
        let along = trail.integral(|step, _| {
            bench.dynamics.residual(&bench.dynamics.forces(&step.halfway.state), &other.at(&step.halfway))
        });
        let [first, frozen, last] = [other.at(&trail.start), network.at(&trail.start), other.at(&trail.end)];
        let cost = bench.dynamics.terminal_cost(&trail.end.state);
        row(|lane| first.value()[lane] - frozen.value()[lane] + along[lane] + cost[lane] - last.value()[lane])
    };
    bench.assert_gradient(&LogVariance, &trail, |other| 0.5 * BETA * variance(by_ito(other)));
    let by_girsanov = surplus(&trail, &network);
    let apart = variance(minus(&[by_ito(&network)], &[by_girsanov])[0]);
    assert!(apart < 0.05 * variance(by_girsanov), "{apart} against {}", variance(by_girsanov));
}

/// `½E∫|∇V − target|² dt`, with a weight for each path.
fn matching(trail: &Trail, targets: &[(Points, Vec<Row>)], weights: &Row, network: &Network) -> f64 {
    let at = |(step, (points, target)): (&Step, &(Points, Vec<Row>))| {
        let miss = minus(network.at(points).gradient(), target);
        let square = dot_rows(&miss, &miss);
        0.5 * mean(row(|lane| weights[lane] * step.length[lane] * square[lane]))
    };
    zip(&trail.steps, targets).map(at).sum()
}

#[test]
fn adjoint_matching_regresses_on_the_lean_adjoint() {
    let bench = Bench::new(ROTATING);
    let network = bench.inexact();
    let trail = bench.trail(&network, 1.0, 0);
    let (mut adjoint, mut targets) = (differences(&trail.end.state, |x| bench.dynamics.terminal_cost(x)), Vec::new());
    for step in trail.steps.iter().rev() {
        targets.insert(0, (step.halfway.clone(), adjoint.clone()));
        adjoint = plus(&adjoint, &step.length, &running_slope(&bench.dynamics, &step.halfway.state, &adjoint, 1.0));
    }
    bench.assert_gradient(&AdjointMatching(bench.slopes()), &trail, |other| matching(&trail, &targets, &ONES, other));
}

/// SOCM's target at each step, summed forward with the matrices written out.
fn socm_targets(socm: &Socm, trail: &Trail) -> Vec<(Points, Vec<Row>)> {
    let learned = |rate: usize, i: usize, j: usize| socm.matrices[(2 * (rate - 1) + j, i)];
    let entry = |rate: usize, i: usize, j: usize| match rate {
        0 => f64::from(i == j) - (1..socm.rates.len()).map(|rate| learned(rate, i, j)).sum::<f64>(),
        _ => learned(rate, i, j),
    };
    let times_matrix = |decays: &[Row], vector: &[Row]| {
        let terms = |i, lane: usize| {
            (0..2 * decays.len()).map(move |at| entry(at / 2, i, at % 2) * decays[at / 2][lane] * vector[at % 2][lane])
        };
        [0, 1].map(|i| row(|lane| terms(i, lane).sum()))
    };
    let source = |step: &Step| {
        let jet = trail.network.at(&step.halfway);
        let drifting = running_slope(trail.dynamics, &step.halfway.state, jet.gradient(), 1.0);
        let noisy = running_slope(trail.dynamics, &step.origin().state, &step.kick, 0.0);
        let backward = step.length.map(|length| -length);
        (plus(&noisy, &backward, &drifting), plus(&step.kick, &backward, jet.gradient()))
    };
    let sources: Vec<_> = trail.steps.iter().map(source).collect();
    let terminal = differences(&trail.end.state, |state| trail.dynamics.terminal_cost(state));
    let target = |first: usize| {
        let (mut decays, mut target) = (socm.rates.map(|_| ONES), vec![[0.0; LANES]; 2]);
        for (step, (spent, steered)) in zip(&trail.steps, &sources).skip(first) {
            decays = std::array::from_fn(|k| row(|lane| decays[k][lane] / (1.0 + socm.rates[k] * step.length[lane])));
            let slopes: Vec<Row> = zip(decays, socm.rates).map(|(decay, rate)| decay.map(|d| -rate * d)).collect();
            target = plus(&minus(&target, &times_matrix(&decays, spent)), &ONES, &times_matrix(&slopes, steered));
        }
        (trail.steps[first].origin(), plus(&target, &ONES, &times_matrix(&decays, &terminal)))
    };
    (0..trail.steps.len()).map(target).collect()
}

#[test]
fn socm_regresses_on_its_target_and_learns_matrices_that_quieten_it() {
    let bench = Bench::new(ROTATING);
    let network = bench.inexact();
    let (trail, socm) = (bench.trail(&network, 0.5, 0), bench.socm(&network));
    let weights = trail.surplus().map(|surplus| (-BETA * surplus).exp());
    let (weights, targets) = (weights.map(|weight| weight / mean(weights)), socm_targets(&socm, &trail));
    bench.assert_gradient(&socm, &trail, |other| matching(&trail, &targets, &weights, other));
    let unlearned = socm_targets(&Socm::new(bench.slopes(), 2, T, 0.1), &trail);
    let [learned, unlearned] = [targets, unlearned].map(|targets| matching(&trail, &targets, &weights, &network));
    assert!(learned < 0.8 * unlearned, "{learned} against {unlearned}");
}

#[test]
fn every_path_loss_is_stationary_at_the_exact_control_and_rises_from_it() {
    let bench = Bench::new(ROTATING);
    let direction = bench.direction(0);
    let objectives: [(&str, &dyn Objective); 5] = [
        ("relative entropy", &RelativeEntropy(bench.slopes())),
        ("log-variance", &LogVariance),
        ("adjoint matching", &AdjointMatching(bench.slopes())),
        ("SOCM", &bench.socm(&bench.exact)),
        ("FBSDE", &Fbsde(bench.slopes())),
    ];
    let networks = [-0.015, 0.0, 0.015].map(|by| moved(&bench.exact, &direction, by));
    let trails =
        networks.each_ref().map(|network| (0..32).map(|seed| bench.trail(network, 0.2, seed)).collect::<Vec<_>>());
    for (name, objective) in objectives {
        let slopes =
            |trails: &Vec<Trail>| trails.iter().map(|trail| slope(objective, trail, &direction)).collect::<Vec<_>>();
        let [before, at, after] = trails.each_ref().map(|trails| Estimate::mean_of(&slopes(trails)));
        assert!(at.estimate.abs() < 4.0 * at.error + 1e-9, "{name}: {at}");
        assert!(
            before.estimate < -4.0 * before.error && after.estimate > 4.0 * after.error,
            "{name}: {before}, {after}"
        );
    }
}

/// A grid in the plane, on which each point's length of time is its share of `φ² exp(−2βE)`.
fn stationary<'a>(bench: &'a Bench, network: &'a Network) -> Trail<'a> {
    let nodes = row(|index| 6.0 * (index as f64 / (LANES - 1) as f64 - 0.5));
    let line = |y: f64| {
        let halfway = Points { state: vec![nodes, [y; LANES]], left: [0.0; LANES] };
        let value = *network.at(&halfway).value();
        let energy = nodes.map(|x| (x * x + y * y) / 2.0 + x * y / 4.0);
        Step { halfway, length: row(|at| (-2.0 * BETA * (energy[at] + value[at])).exp()), kick: Vec::new() }
    };
    let mut steps = nodes.map(line).to_vec();
    let total: f64 = steps.iter().map(|step| mean(step.length)).sum();
    steps.iter_mut().for_each(|step| step.length = step.length.map(|length| length / total));
    Trail::new(&bench.dynamics, network, steps, [vec![nodes; 2], vec![nodes; 2]])
}

#[test]
fn ground_losses_match_quadrature_and_are_stationary_at_the_ground_state() {
    let bench = Bench::new(GRADIENT);
    let (network, variational) = (bench.inexact(), Variational { penalty: 0.3 });
    let trail = stationary(&bench, &network);
    // ⟨φ, Lφ⟩ by parts, which needs no Laplacian.
    let quotient = |network: &Network| {
        mean(stationary(&bench, network).integral(|step, site| {
            let effort = dot_rows(site.jet.gradient(), site.jet.gradient());
            plus(&[*bench.dynamics.forces(&step.halfway.state).cost()], &[0.5; LANES], &[effort])[0]
        }))
    };
    let squares = |on: &Trail, network: &Network| {
        mean(on.integral(|step, _| {
            let residual =
                bench.dynamics.residual(&bench.dynamics.forces(&step.halfway.state), &network.at(&step.halfway));
            residual.map(|residual| 0.5 * residual * residual)
        }))
    };
    bench.assert_gradient(&Ritz, &trail, quotient);
    bench.assert_gradient(&variational, &trail, |network| {
        let norm = 1.0 - network.design.offset[0] / (2.0 * variational.penalty);
        norm * quotient(network) + variational.penalty * (norm - 1.0).powi(2)
    });
    bench.assert_gradient(&Pinn, &trail, |network| squares(&stationary(&bench, network), network));
    bench.assert_gradient(&Relative, &trail, |network| squares(&trail, network));
    for objective in [&Ritz as &dyn Objective, &variational, &Pinn, &Relative] {
        assert!(Gradient::of(objective, &stationary(&bench, &bench.exact)).norm_max() < 1e-10);
    }
}

#[test]
fn every_correction_learns_a_regulator() {
    // The value is p(s) x²/2 + c(s), with p = tanh s, and c = log(cosh s) / (2β).
    let problem = socc::parse("state x \n f = x^2 / 2 \n beta = 2 \n T = 3 \n start = 1", &[]).unwrap();
    use Correction::*;
    let hybrids =
        [RelativeEntropy, LogVariance, AdjointMatching, Socm, Fbsde].map(|loss| (loss, Option::None, Option::None));
    let others = [(AdjointMatching, Some(0.0), Option::None), (LogVariance, Some(0.5), Some(Optimizer::Adam))];
    for (correction, t_cut, optimizer) in hybrids.into_iter().chain(others) {
        let options = Options { tol: 3e-3, correction: Some(correction), t_cut, optimizer, ..Options::default() };
        let solution = socc::solve(&problem, &options).unwrap();
        assert!(solution.summary.converged, "{correction}");
        assert_eq!(solution.summary.lambda0.is_none(), t_cut == Some(0.0));
        assert_honest(solution.summary.cost.unwrap(), 0.5 * 3.0_f64.tanh() + 3.0_f64.cosh().ln() / 4.0, 0.01);
        for t in [0.5, 2.0, 2.7] {
            assert_close(solution.control(&[0.6], t).unwrap()[0], -0.6 * (3.0 - t).tanh(), 0.05);
        }
    }
}

#[test]
fn every_ground_loss_learns_a_planted_ground_state() {
    let problem = planted(GRADIENT);
    let with_default = [Loss::Ritz, Loss::Variational, Loss::Pinn].map(|loss| (loss, None));
    for (loss, optimizer) in with_default.into_iter().chain([(Loss::Relative, Some(Optimizer::Adam))]) {
        let options = Options { tol: 1e-2, loss: Some(loss), optimizer, ..Options::default() };
        let solution = socc::solve(&problem, &options).unwrap();
        assert!(solution.summary.converged, "{loss}");
        assert_honest(solution.summary.lambda0.unwrap(), 0.0, 0.05);
        let control = solution.control(&[0.4, -0.3], 0.0).unwrap();
        zip(control, [-0.282, 0.4]).for_each(|(found, truth)| assert_close(found, truth, 0.03));
    }
}

#[test]
fn ritz_catches_a_process_that_runs_away() {
    let problem = socc::parse("state x[3] \n E = -sum(x^2) / 2 \n f = sum(x^2) \n beta = 2 \n start = 1", &[]).unwrap();
    let solution = socc::solve(&problem, &Options { tol: 1e-2, loss: Some(Loss::Ritz), ..Options::default() }).unwrap();
    assert_honest(solution.summary.lambda0.unwrap(), BETA * 3.0 * (1.0 + 3.0_f64.sqrt()), 0.2);
}

#[test]
fn paths_too_long_to_keep_are_refused() {
    let folder = Folder::new();
    folder.write("long.soc", "state x \n E = x^2 \n f = x^4 \n T = 1e6");
    folder.socc("solve long.soc --correction socm --t-cut 0").exits(3).says("too many");
}

#[test]
fn a_symmetric_loss_refuses_a_drift_that_is_no_gradient() {
    let vortex = repository("examples/vortex.soc");
    Folder::new().run("socc", &["solve", vortex.to_str().unwrap(), "--loss", "ritz"]).exits(3).says("is a gradient");
}
