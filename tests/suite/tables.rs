//! Tables as NumPy, pandas, R and spreadsheets save them.

use crate::support::Folder;
use socc::{Batch, Error, table};

fn points(content: impl AsRef<[u8]>) -> Result<Batch, Error> {
    let folder = Folder::new();
    table::points(&folder.write("points.csv", content).path("points.csv"), &["x[1]".into(), "x[2]".into()])
}

fn npy(description: &str, is_fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let order = if is_fortran { "True" } else { "False" };
    let header =
        format!("{:<117}\n", format!("{{'descr': '{description}', 'fortran_order': {order}, 'shape': ({shape}), }}"));
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

#[test]
fn every_usual_form_gives_the_same_points() {
    let texts = [
        "1.5,-2\n3,0.25",
        "\u{feff}a,b\r\n1.5,-2\r\n3,0.25\r\n\r\n",
        "1.5,-2\r3,0.25\r",
        "# x y\n1.500000e+00 -2.000000e+00\n3.000000e+00 2.500000e-01\n",
        "  1.5   -2\n\n  3     0.25\n",
        "1.5\t-2\n3\t0.25\n",
        "1.5, -2,\n3, .25,\n,,\n",
        "sep=;\na;b\n1,5;-2\n3;0,25\n",
        "a\tb\n1,5\t-2\n3\t0,25\n",
        "\"1,5\",\"-2\"\n\"3\",\"0,25\"\n",
        "Points of run 3\n\nfirst,second\n1.5,−2\n3,2.5D-1\n",
        ",0,1\n0,1.5,-2\n1,3,0.25\n",
        "\"\",\"V1\",\"V2\"\n\"a\",1.5,-2\n\"b\",3,0.25\n",
        "x0,x1\n1.5,-2\n3,0.25\n",
        "index,a,b\n7,1.5,-2\n9,3,0.25\n",
        "note,x_2,x1\nnear,-2,1.5\nfar,0.25,3\n",
        ",a,b\n,1.5,-2\n,3,0.25\n",
        "a,b\n1.5,-2\na,b\n3,0.25\n",
    ];
    let doubles = |numbers: [f64; 4]| numbers.map(f64::to_le_bytes).concat();
    let arrays = [
        npy("<f8", false, "2, 2", &doubles([1.5, -2.0, 3.0, 0.25])),
        npy("<f8", true, "2, 2", &doubles([1.5, 3.0, -2.0, 0.25])),
        npy(">f4", false, "2, 2", &[1.5f32, -2.0, 3.0, 0.25].map(f32::to_be_bytes).concat()),
    ];
    for content in texts.map(Vec::from).into_iter().chain(arrays) {
        let found = points(&content).map_err(|error| error.to_string());
        assert_eq!(
            found,
            Ok(Batch::from_points(2, &[[1.5, -2.0], [3.0, 0.25]])),
            "{}",
            String::from_utf8_lossy(&content)
        );
    }
}

#[test]
fn what_is_wrong_or_ambiguous_is_refused_with_its_cause() {
    let cases: [(&[u8], &str); 16] = [
        (b"", "no row of numbers"),
        (b"1,2\n3,x\n5,6", "points.csv:2:3"),
        (b"O.5,2\n3,4", "`O.5` is not a number"),
        (b"1,2\n3\n5,6", "this row has 1 value"),
        (b"1,2\n,4\n5,6", "empty cell"),
        (b"1,2\n#DIV/0!,4", "`#DIV/0!` is not a number"),
        (b"x2,first\n1,2", "`x2` is out of its place"),
        (b"1,nan", "not a finite number"),
        (b"0,1,2\n1,3,4", "if the first column is an index"),
        (b"0,1\n1.5,-2.0", "pandas"),
        (b"\"1,234\",2", "decimals or thousands"),
        (b"1,5;2.5", "decimals or thousands"),
        (b"1\0,\x002\0", "UTF-8"),
        (&npy("<f8", false, "2, 2", &[0; 20]), "cut or damaged"),
        (&npy("<f8", false, "99999999999, 99999999999", &[]), "cut or damaged"),
        (&npy("<c16", false, "1, 2", &[0; 32]), "astype"),
    ];
    for (content, words) in cases {
        let message = points(content).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_long_table_keeps_its_order_and_its_line_numbers() {
    let text: String = (0..100_000).map(|row| format!("{row}.5,-{row}\n")).collect();
    let batch = points(&text).unwrap();
    assert!((0..100_000).all(|row| batch.point(row) == [row as f64 + 0.5, -(row as f64)]));
    assert!(points(text.replace("\n90000.5,", "\n?,")).unwrap_err().to_string().contains("points.csv:90001:1"));
}

#[test]
fn a_constant_takes_the_shape_of_its_table() {
    let folder = Folder::new();
    let shape = |content: &[u8]| table::read(&folder.write("a", content).path("a"), 1000).map(|table| table.shape).ok();
    assert_eq!(
        [shape(b"1,2,3"), shape(b"k\n1\n2\n3"), shape(b"1,2\n3,4\n5,6")],
        [vec![3], vec![3], vec![3, 2]].map(Some)
    );
    assert_eq!((shape(&npy("<i8", false, "1, 2", &[0; 16])), shape(&[b'1'; 1001])), (Some(vec![1, 2]), None));
}
