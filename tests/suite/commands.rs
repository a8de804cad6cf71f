//! `socc solve` and `socc eval`, as a user or a script meets them.

use crate::support::{Folder, assert_close};
use std::io::{BufRead, BufReader};
use std::process::Stdio;

/// u = −√k tanh(√k (1 − t)) x.
const REGULATOR: &str = "param k = 1\nstate x\nf = k * x^2 / 2\nbeta = 2\nT = 1\nstart = 1";
const WELLS: &str = "state x[2]\nE = sum((x^2 - 1)^2) + x[1] * x[2]\nf = sum(x^2)\nT = 2";

fn solved() -> Folder {
    let folder = Folder::new();
    folder.write("a.soc", REGULATOR).socc("solve a.soc").exits(0).says("a.sol");
    folder
}

#[test]
fn solve_gives_every_number_with_its_error() {
    let folder = Folder::new();
    let found = folder.write("a.soc", REGULATOR).socc("solve a.soc --set k=4 --json").exits(0).json();
    let cost = 2.0_f64.tanh() + 2.0_f64.cosh().ln() / 4.0;
    for (key, truth) in [("lambda0", 4.0), ("lambda1", 12.0), ("cost_rate", 0.5), ("decay_rate", 2.0), ("cost", cost)] {
        assert_close(found[key]["estimate"].as_f64().unwrap(), truth, 1e-9);
        assert!(found[key]["error"].as_f64().unwrap() < 1e-8);
    }
    assert!(found["converged"] == true && found["method"] == "exact" && found["loss"].is_null());
    assert!(found["solution"] == "a_k=4.sol" && folder.path("a_k=4.sol").exists());
    let text = folder.socc("solve a.soc").exits(0).stdout;
    for words in ["f = 0.5 * x^2", "β = 2", "exact", "cost rate", "decay rate", "Least cost", "Excess cost", "±"] {
        assert!(text.contains(words), "`{words}` is not in: {text}");
    }
}

#[test]
fn eval_needs_only_the_solution() {
    let folder = solved();
    std::fs::remove_file(folder.path("a.soc")).unwrap();
    let run = folder.write("p.csv", "x,t\n2,0.25\n-1,1\n").socc("eval a.sol --at p.csv").exits(0);
    assert!(run.stdout.starts_with("value,u1,extrapolated\n"));
    assert_close(run.rows()[0][1], -2.0 * 0.75_f64.tanh(), 1e-10);
    assert_close(run.rows()[1][1], 0.0, 1e-10);
    let piped = folder.run("sh", &["-c", "echo 3 | socc eval a.sol --long-run --at -"]).exits(0);
    assert_close(piped.rows()[0][1], -3.0, 1e-10);
    folder.write("p.csv", "0,1\n1.5,1\n").socc("eval a.sol --at p.csv").exits(1).says("point 2 has t = 1.5");
    folder.socc("eval a.sol --at p.csv --long-run").exits(1).says("2 columns");
}

#[test]
fn mistakes_have_their_exit_status_and_lose_no_file() {
    let folder = solved();
    folder.socc("solve a.soc -o a.soc").exits(1).says("not a solution");
    assert_eq!(std::fs::read_to_string(folder.path("a.soc")).unwrap(), REGULATOR);
    folder.socc("solve a.soc -o missing/a.sol").exits(1).says("cannot write");
    folder.socc("eval a.soc --at -").exits(1).says("not a solution");
    for flags in ["--tol 0", "--tol nan", "--max-time -1", "--threads 0", "--method fast", "--t-cut -1"] {
        folder.socc(&format!("solve a.soc {flags}")).exits(2);
    }
    folder.write("runaway.soc", "state x\nf = -x^4\nT = 1").socc("solve runaway.soc").exits(3);
    assert!(!folder.path("runaway.sol").exists());
    let broken = folder.write("b.soc", "state x\nf = y").socc("solve b.soc --json").exits(1).says("b.soc:2:5");
    assert_eq!(broken.json()["errors"][0]["labels"][0]["line"], 2);
}

#[test]
fn a_closed_pipe_is_no_fault() {
    let folder = solved();
    let mut command = folder.write("p.csv", "0.5,1\n".repeat(100_000)).command("socc");
    let mut child = command.args(["eval", "a.sol", "--at", "p.csv"]).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_solve_that_runs_out_of_time_saves_its_best_and_can_go_on() {
    let folder = Folder::new();
    let short = folder.write("a.soc", WELLS).socc("solve a.soc --method neural --tol 1e-14 --max-time 0.5 --json");
    assert_eq!(short.exits(4).says("--from").json()["converged"], false);
    folder.write("p.csv", "1,0.5,0.5").socc("eval a.sol --at p.csv").exits(0).says("missed its tolerance");
    folder.socc("solve a.soc --method neural --tol 3e-2 --from a.sol").exits(0);
    folder.write("b.soc", REGULATOR).socc("solve b.soc --from a.sol").exits(1).says("2 coordinates");
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_saves_the_best_so_far() {
    let folder = Folder::new();
    let mut command = folder.write("a.soc", WELLS).command("socc");
    let arguments = ["solve", "a.soc", "--method", "neural", "--tol", "1e-14"];
    let mut child = command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let catches_interrupts = |id: u32| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(mask.trim(), 16).unwrap() & 2 != 0
    };
    while !catches_interrupts(child.id()) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    folder.run("sh", &["-c", &format!("kill -INT {}", child.id())]).exits(0);
    assert_eq!(child.wait().unwrap().code(), Some(4));
    assert!(!socc::Solution::load(folder.path("a.sol")).unwrap().summary.converged);
}
