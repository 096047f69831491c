//! `batch`: fitting and cleaning many subjects, each on its own.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::Args;
use treewise::prepare::{Column, Table};
use treewise::scalp::Kind;
use treewise::{Error, ModelFile, Question, Spec, ask};
use treewise_io::TableFormat;

use crate::console::{Console, Flags};
use crate::failure::Failure;
use crate::files::{Placing, source};
use crate::fitting::Running;
use crate::flags;
use crate::output::{check_output, check_table_output, write_cleaned, write_table, write_text};
use crate::showing::{page, written_extension};

/// The extensions of the files that a folder's subjects are known by.
const RECORDINGS: [&str; 6] = ["edf", "bdf", "set", "vhdr", "fif", "hea"];
const TABLE: &str = "summary.csv";

#[derive(Args)]
pub(crate) struct Batch {
    /// A file for each subject, or folders to search for .edf, .bdf, .set, .vhdr, .fif and .hea files
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The folder for each subject's model, cleaned recording and report, and for summary.csv
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,
    /// Remove the components that are surely of these kinds
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = flags::choice::<Kind>())]
    #[arg(default_value = "eye,heart,line,muscle,channel")]
    drop_kind: Vec<Kind>,
    /// Apply the fit's filters and average reference to the cleaned recordings too
    #[arg(long)]
    filtered: bool,
    /// The extension of the cleaned recordings [default: the input's, or vhdr for FIF and WFDB]
    #[arg(long, value_name = "EXTENSION")]
    format: Option<String>,
    #[command(flatten)]
    separation: flags::Separation,
    #[command(flatten)]
    recording: flags::Recording,
    #[command(flatten)]
    tca: flags::Tca,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    placing: Placing,
}

/// A subject's file, and its path from the folder that it was found in.
struct Subject {
    path: PathBuf,
    name: PathBuf,
}

/// Adds the recordings under `root`, but for any in the folder `skipped`. Links to folders are not
/// followed.
fn search(
    root: &Path,
    inside: &Path,
    skipped: &Path,
    found: &mut Vec<Subject>,
) -> Result<(), Failure> {
    let folder = root.join(inside);
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(Failure::at(&folder))?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let (path, name) = (entry.path(), inside.join(entry.file_name()));
        let extension = path.extension().unwrap_or_default();
        if entry.file_type()?.is_dir() {
            if path.canonicalize()? != skipped {
                search(root, &name, skipped, found)?;
            }
        } else if RECORDINGS.iter().any(|known| extension.eq_ignore_ascii_case(known)) {
            found.push(Subject { path, name });
        }
    }
    Ok(())
}

/// What became of a subject that was cleaned.
struct Done {
    file: ModelFile,
    dropped: Vec<usize>,
    cleaned: PathBuf,
    warnings: Vec<String>,
}

fn table(subjects: &[Subject], results: &[Result<Done, String>]) -> Result<Table, Error> {
    let of_done = |name: &str, cell: &dyn Fn(&Done) -> String| {
        let cells = results.iter().map(|result| result.as_ref().map(cell).unwrap_or_default());
        (name.to_string(), Column::Text(cells.collect()))
    };
    let status =
        |result: &Result<Done, String>| result.as_ref().map_or("failed", |_| "cleaned").into();
    let bad_rows = |done: &Done| {
        done.file.bad_spans().iter().map(|[first, last]| last + 1 - first).sum::<usize>()
    };
    let mut columns = vec![
        (
            "file".into(),
            Column::Text(subjects.iter().map(|one| one.path.display().to_string()).collect()),
        ),
        ("status".into(), Column::Text(results.iter().map(status).collect())),
        of_done("bad_channels", &|done| done.file.bad_channels().join(" ")),
        of_done("bad_rows", &|done| bad_rows(done).to_string()),
        of_done("components", &|done| done.file.kinds_in(0).len().to_string()),
        of_done("dropped", &|done| {
            Vec::from_iter(done.dropped.iter().map(usize::to_string)).join(" ")
        }),
    ];
    columns.extend(Kind::ALL.iter().filter(|kind| kind.is_artefact()).map(|&kind| {
        let count = |done: &Done| {
            done.file.sure_of(0, &[kind]).iter().filter(|u| done.dropped.contains(u)).count()
        };
        of_done(kind.name(), &|done| count(done).to_string())
    }));
    let errors = results.iter().map(|result| result.as_ref().err().cloned().unwrap_or_default());
    columns.extend([
        of_done("output", &|done| done.cleaned.display().to_string()),
        of_done("warnings", &|done| done.warnings.join(" | ")),
        ("error".into(), Column::Text(errors.collect())),
    ]);
    Ok(Table::from_columns(columns)?)
}

impl Batch {
    fn subjects(&self) -> Result<Vec<Subject>, Failure> {
        let (mut found, skipped) = (Vec::new(), self.output.canonicalize().unwrap_or_default());
        for path in &self.data {
            if !path.is_dir() {
                found.push(Subject {
                    path: path.clone(),
                    name: path.file_name().unwrap_or_default().into(),
                });
            } else if path.canonicalize()? == skipped {
                let cure =
                    "a second run would take the results for subjects; give -o another folder";
                return Err(Failure::Usage(format!("{} is an input, and {cure}", path.display())));
            } else {
                search(path, Path::new(""), &skipped, &mut found)?;
            }
        }
        if found.is_empty() {
            let known = RECORDINGS.join(", .");
            return Err(Failure::Data(format!("found no .{known} file; name the subjects' files")));
        }
        Ok(found)
    }

    /// Where a subject's model, report and cleaned recording go.
    fn places(&self, subject: &Subject) -> [PathBuf; 3] {
        let extension = self.format.as_deref().unwrap_or(written_extension(&subject.name));
        let place = self.output.join(&subject.name);
        let mut name = place.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-clean.{extension}"));
        [place.with_extension("json"), place.with_extension("html"), place.with_file_name(name)]
    }

    fn clean(&self, spec: &Spec, subject: &Subject, inputs: &[PathBuf]) -> Result<Done, Failure> {
        let (path, [model, report, cleaned]) = (&subject.path, self.places(subject));
        let options = self.running.reading.options().columns(spec.named_columns());
        let loaded = options.read(path)?;
        std::fs::create_dir_all(model.parent().unwrap_or(&self.output))
            .map_err(Failure::at(&model))?;
        check_table_output(Some(&cleaned), inputs.iter().chain(&loaded.companions))?;
        [&model, &report].into_iter().try_for_each(|place| check_output(Some(place), inputs))?;

        let file = self.running.fit(spec, || Ok(source(loaded.clone(), path).into()))?;
        write_text(&model, &file.to_json())?;
        let question = Question::clean(&[], &[]).drop_kinds(self.drop_kind.iter().copied());
        let question =
            question.filtered(self.filtered).drop_missing(self.running.reading.drop_missing);
        let answer = ask(&file, &question, &loaded.table)?;
        let dropped =
            answer.removed().map(|(components, _)| components.to_vec()).unwrap_or_default();
        let warnings = [&file.typed_warnings(), answer.warnings()].concat();
        let mut warnings = Vec::from_iter(warnings.iter().map(|warning| warning.worded(&Flags)));
        warnings.extend(write_cleaned(&answer.into_table()?, &loaded, &file, &dropped, &cleaned)?);

        let drop_missing = self.running.reading.drop_missing;
        let page = page(&model, std::slice::from_ref(path)).drop_missing(drop_missing);
        write_text(&report, &page.html(&file, &loaded.table)?)?;
        Ok(Done { file, dropped, cleaned, warnings })
    }

    pub(crate) fn run(mut self, console: &mut Console<'_>) -> Result<(), Failure> {
        self.placing.apply(&mut self.running.reading);
        let spec = self.recording.apply(self.separation.apply(Spec::separation()));
        let spec = self.running.checked(self.tca.apply(spec))?;
        if self.filtered && !spec.is_filtered() {
            return Err(Failure::Usage("--filtered needs a filter or --average-reference".into()));
        }
        self.format
            .iter()
            .try_for_each(|end| TableFormat::of(Path::new(&format!("x.{end}"))).map(drop))?;
        let (subjects, summary) = (self.subjects()?, self.output.join(TABLE));
        let inputs = Vec::from_iter(subjects.iter().map(|subject| subject.path.clone()));
        std::fs::create_dir_all(&self.output).map_err(Failure::at(&self.output))?;
        check_output(Some(&summary), &inputs)?;

        let (mut taken, mut results) = (HashSet::new(), Vec::new());
        for subject in &subjects {
            let result = match taken.insert(subject.name.with_extension("")) {
                true => self.clean(&spec, subject, &inputs).map_err(Failure::into_message),
                false => Err("an earlier subject has the same name; rename one".into()),
            };
            let outcome = match &result {
                Ok(done) => format!(
                    "dropped {} of {} components",
                    done.dropped.len(),
                    done.file.kinds_in(0).len()
                ),
                Err(message) => format!("failed: {message}"),
            };
            writeln!(console.out, "{}: {outcome}", subject.path.display())?;
            results.push(result);
        }
        write_table(&table(&subjects, &results)?, None, Some(&summary), console)?;
        match results.iter().filter(|result| result.is_err()).count() {
            0 => Ok(()),
            failed => Err(Failure::Data(format!(
                "{failed} of {} subjects failed; {} says why",
                subjects.len(),
                summary.display()
            ))),
        }
    }
}
