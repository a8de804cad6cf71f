//! The solution file: what it keeps, what it never replaces, and what a damaged one does.

use crate::kinds;
use crate::support::{Folder, assert_close, repository};
use rand::Rng;
use socc::numeric::random::stream;
use socc::simulate::{Options, Scheme};
use socc::store::default_name;
use socc::{Solution, Time};
use std::path::Path;

fn fixture() -> Vec<u8> {
    std::fs::read(repository("tests/fixtures/version_1.sol")).unwrap()
}

fn bytes_of(solution: &Solution) -> Vec<u8> {
    let mut bytes = Vec::new();
    solution.write(&mut bytes).unwrap();
    bytes
}

/// Mends the checksum, so that the damage reaches the reader behind it.
fn sealed(mut bytes: Vec<u8>) -> Vec<u8> {
    let (body, sum) = bytes.split_last_chunk_mut().unwrap();
    *sum = crc32fast::hash(body).to_le_bytes();
    bytes
}

fn complaint(bytes: &[u8]) -> String {
    Solution::from_bytes(bytes, "a.sol").unwrap_err().to_string()
}

#[test]
fn a_file_of_version_1_still_reads() {
    // f = x²/2, with β = 2 and T = 1.
    let solution = Solution::from_bytes(&fixture(), "fixture").unwrap();
    assert_close(solution.control(&[2.0], 0.25).unwrap()[0], -2.0 * 0.75_f64.tanh(), 1e-9);
    assert_close(solution.summary.lambda0.unwrap().estimate, 2.0, 1e-9);
}

#[test]
fn every_cut_and_every_changed_byte_is_an_error() {
    let bytes = fixture();
    for at in 0..bytes.len() {
        assert!(complaint(&bytes[..at]).contains("cut short or corrupt"));
        let mut changed = bytes.clone();
        changed[at] ^= 0x20;
        assert!(complaint(&changed).contains("a.sol"));
    }
    assert!(complaint(b"state x\n").contains("not a solution"));
    assert!(complaint(b"socc solution 2\nanything").contains("format version 2"));
}

#[test]
fn endless_nesting_and_huge_lengths_are_errors() {
    let file = |body: &[u8]| sealed([b"socc solution 1\n\x81\xa1?", body, b"0000"].concat());
    assert!(complaint(&file(&[0x91; 100_000])).contains("corrupt"));
    assert!(complaint(&file(b"\xdd\xff\xff\xff\xff")).contains("corrupt"));
    assert!(complaint(&file(b"\xc6\xff\xff\xff\xff")).contains("corrupt"));
}

#[test]
fn damage_behind_the_checksum_never_panics() {
    let rounds = 1500;
    let small = kinds::BY_HAND.iter().filter(|kind| ["formula", "network", "line", "endless"].contains(&kind.0));
    let noisy = "state a period 1\nstate x\nsigma = [[1, 0], [1, 1]]\nf = log(2 + x^2)\nT = 2\nstart = normal(0, 1)";
    let blocks =
        socc::policy::Policy::blocks(2, &[(kinds::BY_HAND.last().unwrap().1.policy.clone(), vec![vec![1], vec![0]])]);
    let others = [fixture(), bytes_of(&kinds::solution(noisy, blocks.long_run, None))];
    let seeds: Vec<_> = small.map(|kind| bytes_of(&kind.1)).chain(others).collect();
    let mut survivors = 0;
    for round in 0..rounds {
        let (mut random, mut bytes) = (stream(3, round as u64), seeds[round % seeds.len()].clone());
        let is_small_number = |at: &usize| bytes[*at] < 0x30 && bytes[at - 1] != 0 || bytes[*at].is_ascii_digit();
        let likely: Vec<_> = (16..bytes.len() - 4).filter(is_small_number).collect();
        for _ in 0..random.gen_range(1..=2) {
            let at = likely[random.gen_range(0..likely.len())];
            let choices = [0, 1, bytes[at].wrapping_add(1), bytes[at].wrapping_sub(1), 0x7f, random.r#gen()];
            bytes[at] = choices[random.gen_range(0..choices.len())];
        }
        if let Ok(solution) = Solution::from_bytes(&sealed(bytes), "a.sol") {
            survivors += 1;
            assert!(std::panic::catch_unwind(|| use_in_every_way(&solution)).is_ok(), "round {round}");
        }
    }
    assert!(survivors > rounds / 20, "only {survivors} files got past the reader");
}

/// Any of these may fail with an error.
fn use_in_every_way(solution: &Solution) {
    let (times, points) = kinds::samples(solution.problem.dim(), 5);
    solution.eval(Time::Each(&times), &points).ok();
    solution.eval_long_run(&points).ok();
    let (dt, duration) = (solution.problem.horizon.or(Some(1.0)), solution.problem.horizon.xor(Some(1.0)));
    solution.simulate(&Options { paths: 2, scheme: Scheme::Euler, dt, duration, keep: 1, ..Options::default() }).ok();
    socc::export::python(solution, &mut std::io::sink()).unwrap();
    socc::export::c(solution, "a", &mut std::io::sink()).unwrap();
}

#[test]
fn only_a_solution_or_an_empty_file_is_replaced() {
    let (folder, solution) = (Folder::new(), Solution::from_bytes(&fixture(), "fixture").unwrap());
    folder.write("notes.sol", "my notes").write("empty.sol", "").write("cut.sol", &fixture()[..40]);
    assert!(solution.save(folder.path("notes.sol")).unwrap_err().to_string().contains("not a solution"));
    assert_eq!(std::fs::read(folder.path("notes.sol")).unwrap(), b"my notes");
    assert!(solution.save(folder.path("")).is_err() && solution.save(folder.path("missing/a.sol")).is_err());
    for name in ["empty.sol", "cut.sol", "new.sol"] {
        solution.save(folder.path(name)).unwrap();
        Solution::load(folder.path(name)).unwrap();
    }
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 4);
}

#[test]
fn a_reader_never_sees_half_a_file_while_others_write() {
    let (folder, solutions) = (Folder::new(), &kinds::BY_HAND[2..6]);
    let file = &folder.path("a.sol");
    std::thread::scope(|scope| {
        for (_, solution) in solutions {
            scope.spawn(move || {
                (0..10).for_each(|_| solution.save(file).and_then(|()| Solution::load(file)).map(drop).unwrap())
            });
        }
    });
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1);
}

#[test]
fn settings_enter_the_default_name_and_never_collide() {
    let name = |settings: &[(&str, &str)]| {
        let settings: Vec<_> = settings.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        default_name(Path::new("some/ring.v2.soc"), &settings).to_str().unwrap().to_owned()
    };
    assert_eq!(name(&[]), "ring.v2.sol");
    assert_eq!(name(&[("beta", "0.5"), ("R", "-4")]), "ring.v2_R=-4_beta=0.5.sol");
    let long = ["1,".repeat(300) + "1", "1,".repeat(300) + "2"];
    let mut names = ["1/3", "13", "1*3", "../1", &long[0], &long[1]].map(|value| name(&[("R", value)])).to_vec();
    assert!(names.iter().all(|name| name.len() < 200 && !name.contains('/')));
    names.sort();
    names.dedup();
    assert_eq!(names.len(), 6);
}
