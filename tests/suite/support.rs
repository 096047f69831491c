//! A folder to run the command line in, and data to give it.

use std::fmt::Write;
use std::path::PathBuf;

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};
use serde_json::Value;
use tempfile::TempDir;
use treewise::Matrix;
use treewise_core::internal::random_stream;

/// A temporary folder. In a command, `@name` stands for a file in it, `%name` for one in the
/// repository, and `$name` for one of the public data.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, word: &str) -> PathBuf {
        match word.split_at(1) {
            ("@", name) => self.0.path().join(name),
            ("%", name) => [env!("CARGO_MANIFEST_DIR"), "..", name].iter().collect(),
            ("$", name) => {
                let data = std::env::var_os("TREEWISE_DATA").expect("TREEWISE_DATA is not set");
                PathBuf::from(data).join(name)
            }
            _ => word.into(),
        }
    }

    pub fn read(&self, word: &str) -> String {
        std::fs::read_to_string(self.path(word)).unwrap()
    }

    pub fn write(&self, word: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(word), text).unwrap();
    }

    /// The exit status, the output and the messages.
    pub fn run(&self, command: &str) -> (u8, String, String) {
        let words = ["treewise"].into_iter().chain(command.split(' ')).map(|word| self.path(word));
        let (mut out, mut err) = (Vec::new(), Vec::new());
        let status = treewise_cli::run(words, &mut out, &mut err);
        (status, String::from_utf8(out).unwrap(), String::from_utf8(err).unwrap())
    }

    #[track_caller]
    pub fn output(&self, command: &str) -> String {
        let (status, out, err) = self.run(command);
        assert_eq!(status, 0, "{command}: {err}");
        out
    }

    #[track_caller]
    pub fn summary(&self, command: &str) -> Value {
        serde_json::from_str(&self.output(&format!("{command} --json"))).unwrap()
    }

    /// Checks that `command` ends with `status`, and with a message that has each of `words`.
    #[track_caller]
    pub fn refuses(&self, command: &str, status: u8, words: &[&str]) {
        let (found, _, err) = self.run(command);
        assert!(
            found == status && words.iter().all(|w| err.contains(w)),
            "{command}: {found} {err}"
        );
    }
}

/// CSV with the columns `x0`, `x1`, and so on.
pub fn csv(x: &Matrix) -> String {
    let mut text = (0..x.columns()).map(|j| format!("x{j}")).collect::<Vec<_>>().join(",");
    for i in 0..x.rows() {
        for (j, value) in x.row(i).iter().enumerate() {
            write!(text, "{}{value:?}", if j == 0 { '\n' } else { ',' }).unwrap();
        }
    }
    text + "\n"
}

/// The numbers of one column of CSV output.
#[track_caller]
pub fn column(text: &str, name: &str) -> Vec<f64> {
    let mut lines = text.lines().map(|line| line.split(','));
    let at = lines.next().unwrap().position(|found| found == name).expect(name);
    lines.map(|mut cells| cells.nth(at).unwrap().parse().unwrap()).collect()
}

pub fn normal(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut rng = random_stream(seed, 0);
    Matrix::from_fn(rows, columns, |_, _| rng.sample(StandardNormal))
}

pub fn laplace(rows: usize, columns: usize, seed: u64) -> Matrix {
    let mut rng = random_stream(seed, 1);
    Matrix::from_fn(rows, columns, |_, _| rng.sample::<f64, _>(Exp1) - rng.sample::<f64, _>(Exp1))
}

#[track_caller]
pub fn assert_close(a: &[f64], b: &[f64], bound: f64) {
    assert_eq!(a.len(), b.len());
    for (k, (a, b)) in a.iter().zip(b).enumerate() {
        assert!((a - b).abs() <= bound, "entry {k}: {a} and {b}");
    }
}
