//! The page and its plots.

use crate::support::Folder;

const REGULATOR: &str = "state x[2] \n f = sum(x^2) / 2 \n beta = 2 \n T = 1 \n start = [1, 0.5]";

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.path(name)).unwrap()
}

fn solved(source: &str) -> Folder {
    let folder = Folder::new();
    folder.write("a.soc", source).socc("solve a.soc").exits(0);
    folder
}

#[test]
fn the_page_is_complete_and_needs_no_other_file() {
    let folder = solved("state x \n E = (x^2 - 1)^2 \n f = (x - 1)^2 \n beta = 1.5 \n T = 2 \n start = -1");
    let written = folder.socc("report a.sol --json").exits(0).json();
    let page = read(&folder, "a.html");
    let cost = socc::Solution::load(folder.path("a.sol")).unwrap().summary.cost.unwrap();
    for words in ["<mi>𝒱</mi>", "confinement", "Effective potential", "Free paths", "Controlled paths", "Convergence"]
    {
        assert!(page.contains(words), "{words}");
    }
    assert!(page.contains(&cost.to_string().replace('-', "−")));
    assert!(!["src=", "href=", "url(", "NaN"].iter().any(|words| page.contains(words)));
    for path in written["plots"].as_array().unwrap().iter().map(|path| path.as_str().unwrap()) {
        assert!(page.contains(&read(&folder, path)) || path.ends_with("overview.svg"), "{path}");
    }
}

#[test]
fn the_contours_of_a_round_bowl_are_circles() {
    let folder = solved(REGULATOR);
    folder.socc("report a.sol").exits(0);
    let plot = read(&folder, "a-plots/running-cost.svg");
    // The lowest band is a hole in the second region, and lies wholly inside the frame.
    let region = plot.split("<path d=\"").filter(|path| path.contains("evenodd")).nth(1).unwrap();
    let hole = region.split('"').next().unwrap().split(['M', 'Z']).max_by_key(|outline| outline.len()).unwrap();
    let numbers: Vec<f64> = hole.split(' ').map(|number| number.parse().unwrap()).collect();
    let middle = |axis: usize| {
        let along = numbers.iter().skip(axis).step_by(2).copied();
        along.clone().fold(f64::MAX, f64::min).midpoint(along.fold(f64::MIN, f64::max))
    };
    let radii: Vec<f64> = numbers.chunks(2).map(|point| (point[0] - middle(0)).hypot(point[1] - middle(1))).collect();
    assert!(radii.len() > 40 && radii.iter().all(|radius| (radius - radii[0]).abs() < 0.4), "{radii:?}");
}

#[test]
fn slices_and_times_are_the_users_choice() {
    let folder = solved("state r[25, 2] \n f = sum(r^2) \n g = r[3, 1] \n T = 1");
    folder.socc("report a.sol --slice r[3,1],r[4,2] --slice 7 --fix r[1,1]=0.5 --time 0.25,1 -o b.html").exits(0);
    let plot = read(&folder, "b-plots/control-slice1-time2.svg");
    assert!(plot.contains(">r[3, 1]<") && plot.contains(">r[4, 2]<") && plot.contains("t = 1"));
    assert!(read(&folder, "b-plots/value-slice2.svg").contains(">r[4, 1]<"));
    folder.socc("report a.sol --slice y").exits(2).says("no coordinate `y`");
    folder.socc("report a.sol --slice 1,1").exits(2).says("two different");
    folder.socc("report a.sol --time 2").exits(2).says("outside the horizon");
}

#[test]
fn endless_problems_and_angles_are_shown() {
    let folder = solved("state a period 2 * pi \n state x \n E = x^2 - cos(a) \n f = x * sin(a)");
    folder.socc("report a.sol").exits(0);
    assert!(read(&folder, "a-plots/control.svg").contains("in the long run"));
}

#[test]
fn the_users_text_stays_text_and_no_other_file_is_replaced() {
    let folder = solved(&format!("# </pre><script>alert(1)</script>\n{REGULATOR}"));
    folder.socc("report a.sol").exits(0);
    folder.socc("report a.sol").exits(0);
    assert!(read(&folder, "a.html").contains("&lt;script&gt;alert(1)"));
    folder.write("b.html", "mine").socc("report a.sol -o b.html").exits(1).says("not replaced");
    folder.write("a-plots/free.svg", "mine").socc("report a.sol").exits(1).says("not replaced");
    assert_eq!([read(&folder, "b.html"), read(&folder, "a-plots/free.svg")], ["mine"; 2]);
}
