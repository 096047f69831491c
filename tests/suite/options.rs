//! Every option takes effect or is refused, alone and beside every other.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value, json};
use treewise::prepare::{Column, Table};
use treewise::spec::{Setting, SpecError};
use treewise::{Error, Matrix, Spec, fit};

use crate::support::{Folder, csv, laplace, normal};

type Options = Map<String, Value>;

/// An option with a value that is not its default, and the other options that it needs.
struct Case {
    option: Options,
    needs: Options,
}

fn object(value: Value) -> Options {
    value.as_object().unwrap().clone()
}

/// Each case is an object of one option, or a list of that and of what it needs.
fn cases(list: Value) -> Vec<Case> {
    let case = |entry: &Value| match entry.clone() {
        Value::Array(pair) => {
            Case { option: object(pair[0].clone()), needs: object(pair[1].clone()) }
        }
        option => Case { option: object(option), needs: Options::new() },
    };
    list.as_array().unwrap().iter().map(case).collect()
}

/// The options of all, unless two give one option different values.
fn joined(all: &[&Options]) -> Option<Options> {
    let mut joined = Options::new();
    for (key, value) in all.iter().copied().flatten() {
        if joined.insert(key.clone(), value.clone()).is_some_and(|old| old != *value) {
            return None;
        }
    }
    Some(joined)
}

fn shared_cases() -> Vec<Case> {
    cases(json!([
        {"ignore": ["d"]},
        {"weights": "weight"},
        {"exclude": ["20..59"]},
        {"difference": "plain"},
        {"holdout": 0.2},
        {"max_iterations": 1},
    ]))
}

/// Four signals with two regimes, and columns for every role.
fn table(rows: usize) -> Table {
    switching_table(rows, 0.0, 1.0)
}

/// The same, where one source's weight in `a` swings by so much every 250 rows, and where a `burst`
/// multiplies all the sources for 100 rows.
fn switching_table(rows: usize, swing: f64, burst: f64) -> Table {
    let (sources, noise) = (laplace(rows, 4, 0), normal(rows, 2, 1));
    let regime = |i: usize| (i / 50 % 2) as f64;
    let signal = |i: usize, j: usize| {
        let gain = if (500..600).contains(&i) { burst } else { 1.0 };
        gain * (sources[(i, j)] + 0.6 * sources[(i.saturating_sub(j + 1), j)])
    };
    let column = |name: &str, value: &dyn Fn(usize) -> f64| {
        (name.to_string(), Column::Numbers((0..rows).map(value).collect()))
    };
    let bent = |i| signal(i, 0).abs() + 0.5 * signal(i, 1);
    Table::from_columns(vec![
        column("a", &|i| {
            signal(i, 0) + 0.3 * signal(i, 2) + [swing, -swing][i / 250 % 2] * signal(i, 1)
        }),
        column("b", &|i| signal(i, 1) + 0.3 * signal(i, 0)),
        column("c", &|i| bent(i) + 3.0 * regime(i) + 0.3 * signal(i, 2)),
        column("d", &|i| signal(i, 3) + 0.3 * signal(i, 1)),
        column("weight", &|i| f64::from(i % 200 > 9)),
        column("offset", &|i| 0.3 * noise[(i, 0)]),
        column("trial", &|i| (i / 125) as f64),
        column("code", &|i| (i * i % 5) as f64),
        column("count", &|i| (2.0 * bent(i) + 4.0 * regime(i)).round().clamp(0.0, 12.0)),
        column("tries", &|i| (12 + i % 3) as f64),
        column("flag", &|i| f64::from(i % 7 == 0)),
        column("person", &|i| (i / 10) as f64),
    ])
    .unwrap()
}

/// Whether the `option` asks for what a fit with the `others` does anyway. It is then accepted.
fn is_already_so(option: &str, others: &Options) -> bool {
    let has = |key: &str| others.contains_key(key);
    match option {
        "grow" | "standard_errors" => has("online") || has("subsample"),
        // A forest that spans all the components is one group.
        "groups" => has("structure") || has("edge_penalty"),
        // A convolutive separation has two starts by default.
        "starts" if has("convolutive") => true,
        // One iteration leaves nothing to search or to converge.
        "search" | "tolerance" if has("max_iterations") => true,
        // One Gaussian without gaps has a closed form.
        "tolerance" | "max_iterations" => {
            others.get("model").is_some_and(|kind| kind == "gaussian")
        }
        _ => false,
    }
}

struct Walk {
    base: Options,
    short: Table,
    /// On-line EM only starts on the first few thousand rows, and a window needs many.
    long: Table,
    /// States need a mixing that changes.
    switching: Table,
    /// Rejection needs something to reject.
    spoiled: Table,
    rejects: bool,
    results: HashMap<String, Option<Value>>,
}

impl Walk {
    /// The model file less all that only repeats the options, or `None` if they are refused.
    fn result(&mut self, options: &Options) -> Option<Value> {
        let mut all = self.base.clone();
        all.extend(options.clone());
        let is_long = all.contains_key("online") || all.contains_key("convolutive");
        let table = if is_long { &self.long } else { &self.short };
        let table = if all.contains_key("states") { &self.switching } else { table };
        let table = if self.rejects { &self.spoiled } else { table };
        let key = Value::Object(all);
        let fitted = || match fit(&serde_json::from_value(key.clone()).unwrap(), table) {
            Ok(file) => {
                let mut file = object(serde_json::from_str(&file.to_json()).unwrap());
                file.retain(|key, _| !["specification", "description"].contains(&&key[..]));
                Some(Value::Object(file))
            }
            Err(Error::Spec(_)) => None,
            Err(error) => Some(json!({"failure": error.to_string()})),
        };
        self.results.entry(format!("{key} {}", self.rejects)).or_insert_with(fitted).clone()
    }

    /// What is wrong with `case` beside `other`, if anything.
    fn fault(&mut self, case: &Case, other: &Case) -> Option<String> {
        let context = joined(&[&case.needs, &other.needs, &other.option])?;
        let all = joined(&[&context, &case.option]).filter(|all| *all != context)?;
        let shown = Value::Object(all.clone());
        self.rejects = all.contains_key("reject");
        let Some(result) = self.result(&all) else {
            let is_alone = other.option.is_empty();
            return is_alone.then(|| format!("{shown} is refused"));
        };
        if let Some(failure) = result.get("failure") {
            return Some(format!("{shown} passes the check, and fails: {failure}"));
        }
        let name = case.option.keys().next().unwrap();
        // A fit may stop as early as any tolerance lets it, and then only a tighter one shows.
        let mut tighter = all.clone();
        tighter.extend((name == "tolerance").then(|| (name.clone(), json!(0.0))));
        let is_idle = !is_already_so(name, &context)
            && [context, tighter].iter().all(|other| self.result(other).as_ref() == Some(&result));
        is_idle.then(|| format!("{name} does nothing in {shown}"))
    }
}

/// Fits each case alone and beside each other one. It must be refused, or change the model.
fn walk(base: Value, cases: &[Case]) {
    let (short, long, switching) = (table(500), table(9000), switching_table(750, 5.0, 1.0));
    let (spoiled, results) = (switching_table(1250, 5.0, 10.0), HashMap::new());
    let mut walk =
        Walk { base: object(base), short, long, switching, spoiled, rejects: false, results };
    let alone = Case { option: Options::new(), needs: Options::new() };
    let pairs = cases.iter().flat_map(|case| cases.iter().chain([&alone]).map(move |b| (case, b)));
    let faults = BTreeSet::from_iter(pairs.filter_map(|(case, other)| walk.fault(case, other)));
    assert!(faults.is_empty(), "{}", Vec::from_iter(faults).join("\n"));
}

fn separation_cases() -> Vec<Case> {
    let tree = json!({"structure": "tree"});
    let specific = cases(json!([
        {"method": "fastica"}, {"method": "picard"}, {"method": "jade"},
        {"method": "sobi"}, {"method": "tdsep"}, {"method": "pham"},
        {"method": "infomax"}, {"method": "amica"},
        [{"reject_unlikely": 2.0}, {"method": "amica"}],
        {"states": 2},
        {"components": 2},
        {"structure": "tree"},
        {"contrast": "cumulant"}, {"contrast": "spectral"},
        {"search": "sweep"},
        {"start": "random"}, {"start": "sobi"},
        {"edge_penalty": -0.5},
        {"bandwidth": 0.4},
        [{"covariance_constraint": 100.0}, tree],
        [{"width": 0.08}, {"contrast": "spectral"}], [{"width": 0.08}, {"method": "pham"}],
        [{"lags": [2, 3]}, {"method": "sobi"}],
        {"groups": 1},
        {"stability": 1},
        {"reference": ["offset"]},
        {"sequence": "trial"},
        [{"high_pass": 5.0}, {"rate": 100.0}],
        [{"low_pass": 30.0}, {"rate": 100.0}],
        [{"notch": 20.0}, {"rate": 100.0}],
        {"average_reference": true},
        [{"reject": true}, {"rate": 100.0}],
        {"rate": 100.0},
        {"convolutive": true},
        [{"window": 128}, {"convolutive": true}],
        {"subsample": 300},
        {"starts": 2},
        {"tolerance": 10.0},
    ]));
    specific.into_iter().chain(shared_cases()).collect()
}

fn density_cases() -> Vec<Case> {
    let (mixture, two) = (json!({"model": "mixture"}), json!({"model": "mixture", "gaussians": 2}));
    let online = json!({"model": "mixture", "online": true});
    let specific = cases(json!([
        {"model": "gaussian"}, {"model": "mixture"}, {"model": "ica"},
        {"model": "chow-liu"}, {"model": "independent"}, {"model": "loudness"},
        {"model": "graph"}, {"model": "tca"},
        {"compare": true},
        [{"gaussians": 9}, mixture],
        [{"covariance": "diagonal"}, mixture],
        [{"factors": 1}, {"model": "mixture", "covariance": "principal"}],
        [{"first_set": 1}, {"model": "mixture", "covariance": "canonical", "factors": 1}],
        [{"shrinkage": 30.0}, two],
        [{"depth": 2}, mixture],
        [{"online": true}, mixture],
        [{"passes": 2}, online],
        [{"memory": 200.0}, online],
        [{"subsample": 200}, two],
        {"starts": 4},
        {"tolerance": 10.0},
    ]));
    specific.into_iter().chain(shared_cases()).collect()
}

fn prediction_cases() -> Vec<Case> {
    let specific = cases(json!([
        {"family": "student"},
        {"experts": 5}, {"depth": 3}, {"grow": true}, {"cart": true},
        [{"branching": 3}, {"depth": 1}],
        [{"prune": true}, {"experts": 12}],
        [{"early_stopping": 0.3}, {"experts": 5}],
        [{"standard_errors": false}, {"experts": 2}],
        {"ridge": 30.0},
        {"effort": 0.2},
        {"gates": "bayes"}, {"gate_units": 2}, {"expert_units": 2},
        {"gate_inputs": ["a"]}, {"expert_inputs": ["b"]},
        {"offset": "offset"},
        {"categorical": ["code"]},
        {"calibrate": 0.3},
        {"markov": true},
        [{"sequence": "trial"}, {"markov": true}],
        {"online": true},
        [{"passes": 2}, {"online": true}],
        [{"memory": 200.0}, {"online": true}],
        {"subsample": 200},
        {"starts": 4},
        {"tolerance": 10.0},
    ]));
    specific.into_iter().chain(shared_cases()).collect()
}

/// The options that state a model, and the ways of fitting that they must combine with.
fn structure_cases() -> Vec<Case> {
    let (sizes, constant) = (json!({"experts": [1, 2]}), json!({"gate_inputs": []}));
    cases(json!([
        {"families": ["negative-binomial"]}, {"auto_family": true},
        {"trials": "tries"},
        {"censored": "flag"},
        [{"zero_inflated": true}, {"family": "poisson"}],
        [{"subject": "person"}, constant],
        {"shared": ["a"]}, {"shared_variance": true},
        {"lags": [1]},
        [{"stationary": true}, {"markov": true, "gate_inputs": []}],
        [{"bootstrap": 1}, sizes],
        {"markov": true}, {"online": true}, {"subsample": 200},
        {"gates": "bayes"}, {"expert_units": 2},
        {"weights": "weight"}, {"offset": "offset"},
        {"holdout": 0.2}, {"calibrate": 0.3}, {"early_stopping": 0.3},
    ]))
}

#[test]
fn pairs_of_the_options_that_state_a_model() {
    let base = json!({
        "task": "prediction", "target": ["count"], "columns": ["a", "b"],
        "experts": 2, "starts": 1, "max_iterations": 30,
    });
    walk(base, &structure_cases());
}

#[test]
fn pairs_of_a_separation_s_options() {
    walk(json!({"task": "separation", "columns": ["a", "b", "c", "d"]}), &separation_cases());
}

#[test]
fn pairs_of_a_density_s_options() {
    walk(json!({"task": "density", "columns": ["a", "c", "d"], "starts": 1}), &density_cases());
}

#[test]
fn pairs_of_a_prediction_s_options() {
    let base = json!({"task": "prediction", "target": ["c"], "columns": ["a", "b", "d", "code"], "starts": 1});
    walk(base, &prediction_cases());
}

#[test]
fn every_option_is_walked_or_has_a_test_of_its_own() {
    let all = [separation_cases(), density_cases(), prediction_cases(), structure_cases()];
    let walked = BTreeSet::from_iter(all.iter().flatten().flat_map(|case| case.option.keys()));
    let others = Setting::ALL.iter().map(|setting| setting.name());
    let others = Vec::from_iter(others.filter(|name| !walked.contains(&name.to_string())));
    let of_trees = ["criterion", "start_model", "start_values"];
    let others = Vec::from_iter(others.into_iter().filter(|name| !of_trees.contains(name)));
    assert_eq!(others, ["target", "columns", "drop_missing", "start_unmixing", "refine", "seed"]);
}

#[test]
fn the_options_whose_effect_depends_on_the_data_take_it() {
    let (table, spec) = (table(500), Spec::separation().columns(["a", "b", "c"]));
    let unmixing =
        |spec: Spec| fit(&spec, &table).unwrap().model().separation().unwrap().unmixing().clone();
    assert_ne!(unmixing(spec.clone().refine(true)), unmixing(spec.clone().refine(false)));
    let once = spec.refine(false).max_iterations(1);
    let random = once.clone().start(treewise::spec::Start::Random);
    assert_ne!(unmixing(random.clone().seed(1)), unmixing(random));
    let given = |tilt: f64| {
        once.clone().start_unmixing([[1.0, tilt, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
    };
    assert_ne!(unmixing(given(0.0)), unmixing(given(0.9)));
}

#[test]
fn an_option_of_another_task_is_refused() {
    let error = Spec::density().ridge(1.0).check().unwrap_err();
    assert!(
        matches!(&error, SpecError::OtherTask { option, .. } if option.setting() == Setting::Ridge)
    );
    assert_eq!(error.to_string(), "`ridge` does not apply to a density");
}

#[test]
fn the_command_line_names_both_flags_of_a_pair_before_it_reads_anything() {
    let folder = Folder::new();
    for (options, words) in [
        ("fit --target y --passes 2 --markov", ["--passes", "--online"]),
        ("fit --target y --memory 50 --holdout 0.2", ["--memory", "--online"]),
        ("fit --target y --online --memory 50 --holdout 0.2", ["--online", "--holdout"]),
        ("fit --target y --sequence s --weights w", ["--sequence", "--markov"]),
        ("fit --target y --sequence s --online", ["--sequence", "--markov"]),
        ("fit --target y --experts 3 --prune --online", ["--prune", "--online"]),
        ("separate --method sobi --width 0.1", ["--width", "--method pham"]),
        ("density --model mixture --covariance principal", ["--covariance principal", "--factors"]),
    ] {
        folder.refuses(&format!("{options} @absent.csv"), 2, &words);
    }
}

#[test]
fn the_specification_that_show_prints_repeats_the_fit() {
    let (folder, x): (_, Matrix) = (Folder::new(), &laplace(400, 3, 0) * &normal(3, 3, 1));
    folder.write("@x.csv", csv(&x));
    for (command, options) in [
        ("separate", "--no-refine --exclude 5..9,390.. --structure tree --seed 3"),
        ("density", "--model mixture --gaussians 1..3 --difference plain"),
        ("fit", "--experts 1,3 --target x0 --gate-inputs none --no-errors --ridge 0.5"),
    ] {
        folder.output(&format!("{command} @x.csv {options} -o @m.json"));
        let shown = folder.output("show @m.json");
        let flags = shown.lines().find_map(|line| line.strip_prefix("Specification: ")).unwrap();
        folder.output(&format!("{command} @x.csv {flags} -o @again.json"));
        assert!(folder.read("@m.json") == folder.read("@again.json"), "{flags}");
    }
}
