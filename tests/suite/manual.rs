//! The manual's listings really run, in order, in a folder that holds the examples.
//!
//! A listing whose first line is a comment with a file's name is saved under it. Other `sh` and `python` ones are run.

use crate::support::{Folder, assert_close, repository};

fn with_examples() -> Folder {
    let folder = Folder::new();
    folder.run("cp", &["-R", repository("examples").to_str().unwrap(), "."]).exits(0);
    folder
}

fn run_page(page: &str) -> String {
    let (folder, text) = (with_examples(), std::fs::read_to_string(repository(page)).unwrap());
    let mut printed = String::new();
    for listing in text.split("```").skip(1).step_by(2) {
        let (language, code) = listing.split_once('\n').unwrap();
        let name = code.lines().next().and_then(|line| line.strip_prefix("# ").or(line.strip_prefix("// ")));
        match (name.filter(|name| name.contains('.') && !name.contains(' ')), language) {
            (Some(name), _) => _ = folder.write(name, code),
            (None, "sh") => printed += &folder.run("sh", &["-ec", code]).exits(0).stdout,
            (None, "python") => printed += &folder.run("python3", &["-c", code]).exits(0).stdout,
            (None, _) => {}
        }
    }
    printed
}

#[test]
#[ignore = "needs NumPy"]
fn the_tutorial_runs() {
    assert!(run_page("docs/tutorial.md").contains("arrived"));
}

#[test]
fn the_commands_run_and_every_flag_is_described() {
    assert!(run_page("docs/commands.md").contains("value,u1"));
    let (folder, page) = (Folder::new(), std::fs::read_to_string(repository("docs/commands.md")).unwrap());
    let help = folder.socc("--help").exits(0).stdout;
    let listed =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    for command in listed.filter(|&command| command != "help") {
        assert!(page.contains(&format!("socc {command}")), "{command}");
        let help = folder.socc(&format!("{command} --help")).exits(0).stdout;
        for flag in
            help.split(|letter: char| letter != '-' && !letter.is_alphanumeric()).filter(|word| word.starts_with("--"))
        {
            assert!(page.contains(flag), "{flag} of {command}");
        }
    }
}

#[test]
#[ignore = "needs NumPy"]
fn the_rare_event_estimate_runs() {
    assert!(run_page("docs/rare-events.md").contains("Gain"));
}

#[test]
#[ignore = "needs GNU parallel"]
fn the_sweep_finds_the_ornstein_uhlenbeck_rate_function() {
    let folder = with_examples();
    let rows = folder.run("sh", &["examples/sweep/sweep.sh"]).exits(0).rows();
    assert_eq!(rows.len(), 47);
    for row in rows {
        let [k, generating, _, a, rate, _] = row[..] else { panic!("{row:?}") };
        assert_close(generating, (1.0 - (1.0 - k).sqrt()) / 2.0, 1e-10);
        assert_close(rate, (4.0 * a - 1.0).powi(2) / (16.0 * a), 1e-4);
    }
    assert!(folder.path("ornstein_uhlenbeck_k=-0.5.sol").exists());
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1 + 49);
}

#[test]
#[ignore = "needs GNU parallel"]
fn the_sweeps_run() {
    assert!(run_page("docs/sweeps.md").contains("known_Lambda"));
}
