//! The flags of the fitting commands. Each sets the option of the same name in a specification.

use std::ops::RangeInclusive;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use treewise::Spec;
use treewise::hme::{Criterion, Family};
use treewise::internal::Choice;
use treewise::prepare::{Change, Span};
use treewise::spec::{
    Contrast, Counts, Covariance, DensityKind, EarlyStopping, Gates, Method, Search, Start,
    Structure,
};

pub(crate) fn choice<T: Choice>() -> impl TypedValueParser<Value = T> {
    let names =
        T::ALL.iter().map(|choice| PossibleValue::new(choice.name()).help(choice.purpose()));
    let named = |name| T::ALL.iter().copied().find(|choice| choice.name() == name);
    PossibleValuesParser::new(names).try_map(move |name| named(name).ok_or("no such choice"))
}

/// A count, or a range such as `1..4` with both ends in it.
fn range(word: &str) -> Result<RangeInclusive<usize>, &'static str> {
    let (first, last) = word.split_once("..").unwrap_or((word, word));
    match [first, last].map(str::parse::<usize>) {
        [Ok(first), Ok(last)] if first <= last && last <= 1024 => Ok(first..=last),
        _ => Err("give a count up to 1024, or a rising range such as 1..4"),
    }
}

fn joined(ranges: &[RangeInclusive<usize>]) -> Counts {
    Vec::from_iter(ranges.iter().cloned().flatten()).into()
}

fn early_stopping(word: &str) -> Result<EarlyStopping, std::num::ParseFloatError> {
    word.parse().map(EarlyStopping::Folds).or_else(|_| word.parse().map(EarlyStopping::HeldOut))
}

/// A list of inputs, which may be the word "none".
fn inputs(names: &[String]) -> Vec<String> {
    if names == ["none"] { Vec::new() } else { names.into() }
}

/// A family, or `None` for "auto".
fn family() -> impl TypedValueParser<Value = Option<Family>> {
    let names =
        Family::ALL.iter().map(|family| PossibleValue::new(family.name()).help(family.purpose()));
    let auto =
        PossibleValue::new("auto").help("Chosen by the target's values and by held-out rows");
    PossibleValuesParser::new(names.chain([auto]))
        .map(|name| Family::ALL.iter().copied().find(|family| family.name() == name))
}

/// The families of the targets, which set one of three options.
#[derive(clap::Args)]
pub(crate) struct Families {
    /// The experts' distribution: one for all the targets, or one for each [default: gaussian, or
    /// classes for a target of text]
    #[arg(long, help_heading = "Prediction", value_delimiter = ',', value_parser = family())]
    family: Vec<std::option::Option<Family>>,
}

impl Families {
    pub(crate) fn apply(&self, spec: Spec) -> Spec {
        let spec = spec.auto_family(self.family.contains(&None));
        match &Vec::from_iter(self.family.iter().flatten().copied())[..] {
            [] => spec,
            &[family] => spec.family(family),
            families => spec.families(families.to_vec()),
        }
    }
}

/// Declares groups of flags. A flag that has a value passes it, through any function that follows
/// `via`, to the method of its own name. A switch calls the method that follows its arrow.
macro_rules! flags {
    ($($group:ident $heading:literal {
        $($(#[doc = $doc:literal])+ $flag:ident: $type:ty $(, via $via:ident)? [$($arg:tt)*];)*
    } {
        $($(#[doc = $switch_doc:literal])+ $switch:ident => $method:ident($value:literal);)*
    })+) => {$(
        #[derive(clap::Args)]
        pub(crate) struct $group {
            $(
                $(#[doc = $doc])+
                #[arg(long, help_heading = $heading, $($arg)*)]
                $flag: Option<$type>,
            )*
            $(
                $(#[doc = $switch_doc])+
                #[arg(long, help_heading = $heading)]
                $switch: bool,
            )*
        }

        impl $group {
            pub(crate) fn apply(&self, mut spec: Spec) -> Spec {
                $(if let Some(value) = &self.$flag {
                    spec = spec.$flag($($via)?(value).to_owned());
                })*
                $(if self.$switch {
                    spec = spec.$method($value);
                })*
                spec
            }
        }
    )+};
}

flags! {
    Preparation "Choosing the data" {
        /// Use only these columns. Without a header they are named 1, 2, and so on
        columns: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// Leave these columns out
        ignore: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// The column that says how many rows each row counts as
        weights: String [value_name = "COL"];
        /// Leave these spans out of the fit: rows from 0 such as 100..200, or seconds such as 1.5s..3s
        exclude: Vec<Span> [value_name = "SPANS", value_delimiter = ','];
        /// Fit the changes from each row to the next. The model does the same to new data
        difference: Change [value_name = "KIND", value_parser = choice::<Change>()];
        /// Leave this share of the rows, the last ones, out of the fit and score them
        holdout: f64 [value_name = "FRACTION"];
    } {}

    Effort "Running" {
        /// The seed of every random choice [default: 0]
        seed: u64 [];
        /// Fit this many times, and keep the best
        starts: usize [value_name = "N"];
        /// Stop each start after this many iterations
        max_iterations: usize [value_name = "N"];
        /// The change in an iteration that counts as none
        tolerance: f64 [value_name = "X"];
    } {}

    Long "Long recordings" {
        /// The rows that --online searches on [default: 4 million values, or 400 rows for each column]
        subsample: usize [value_name = "ROWS"];
        /// The most steps of --online on all the rows, each about one pass over the file [default: 100]
        passes: usize [value_name = "N"];
    } {
        /// Search on a sample and finish by passes over the file, without holding it in memory
        online => online(true);
    }

    Large "Large tables" {
        /// Passes of --online over the file. One more scores the model [default: 1]
        passes: usize [value_name = "N"];
        /// Let --online forget a row over this many later ones, to follow a drift [default: a tenth
        /// of those so far]
        memory: f64 [value_name = "ROWS"];
        /// Choose one tree or mixture on this many random rows, and then run EM on all
        subsample: usize [value_name = "ROWS"];
    } {
        /// Fit one tree or mixture by on-line EM, without holding the file in memory. Its first rows
        /// must be typical, and have every category
        online => online(true);
    }

    Separation "Separation" {
        /// TCA, an algorithm of plain ICA, or one for independent time series [default: tca]
        method: Method [value_parser = choice::<Method>()];
        /// Separate only the leading K principal components [default: the rank]
        components: usize [value_name = "K"];
        /// Cut the components into K groups by average linkage [default: by their coupling]
        groups: usize [value_name = "K"];
        /// Rank the components and the groups by their likeness to these channels, fitted or not. It
        /// does not re-reference an EEG: for that, see --average-reference
        reference: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// Score each component and edge by how well it comes back in N refits to half of the rows
        stability: usize [value_name = "N"];
        /// Fit K separations, with a Markov chain between them. A range such as 1..4 is compared on
        /// held-out rows
        states: RangeInclusive<usize> [value_name = "K", value_parser = range];
        /// Let --method amica leave out rows whose log density is this many deviations under the mean
        reject_unlikely: f64 [value_name = "DEVIATIONS"];
        /// A column that names each row's trial. A segment ends wherever it changes
        sequence: String [value_name = "COL"];
        /// The deviation of the window that smooths spectra, in cycles a sample [default: from the data]
        width: f64 [value_name = "X"];
        /// The lags of SOBI or TDSEP, such as 1..20 or 1,2,5 [default: from the number of rows]
        lags: Vec<RangeInclusive<usize>>, via joined [value_delimiter = ',', value_parser = range];
    } {}

    Recording "Recordings (these shape the fit; `clean --filtered` applies the filters and reference too)" {
        /// Fit a copy without the drift below this frequency. The model applies to unfiltered data
        high_pass: f64 [value_name = "HZ"];
        /// Fit a copy without what lies above this frequency
        low_pass: f64 [value_name = "HZ"];
        /// Fit a copy without the hum at this frequency, such as 50, and at its multiples
        notch: f64 [value_name = "HZ"];
    } {
        /// Fit a copy whose EEG channels are re-referenced to their average
        average_reference => average_reference(true);
        /// Leave out the bad channels and stretches, which are otherwise only warned of
        reject => reject(true);
    }

    Room "Sound in rooms" {
        /// The window of --convolutive, which should outlast the echoes [default: from the data]
        window: usize [value_name = "SAMPLES"];
    } {
        /// Allow for delays and echoes. --components is then the number of sources [default: one a
        /// channel]
        convolutive => convolutive(true);
    }

    Tca "TCA" {
        /// What ties the components [default: clusters]
        structure: Structure [value_parser = choice::<Structure>()];
        /// How dependence is measured [default: kde]
        contrast: Contrast [value_parser = choice::<Contrast>()];
        /// How to search [default: moves; rehang for the kgv contrast from its usual start]
        search: Search [value_parser = choice::<Search>()];
        /// Where the search begins [default: picard; kde for the kgv contrast, pham for the spectral]
        start: Start [value_parser = choice::<Start>()];
        /// The cost of an edge, in nats [default: calibrated for clusters; a tree spans all]
        edge_penalty: f64 [value_name = "X"];
        /// The kde contrast's bandwidth, in standard deviations [default: from the number of rows]
        bandwidth: f64 [value_name = "X"];
        /// Hold a tree's covariance to one that factorises in it, with this weight, such as 100
        covariance_constraint: f64 [value_name = "X"];
    } {
        /// Keep the contrast's own solution, without refining it by likelihood
        no_refine => refine(false);
    }

    Density "Density" {
        /// The kind of density [default: a graph on the columns or on components, or for a recording loudness]
        model: DensityKind [value_parser = choice::<DensityKind>()];
        /// Take these columns as categories, even if they hold numbers
        categorical: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// The number of Gaussians. A range such as 1..4 is compared by BIC [default: chosen by BIC]
        gaussians: RangeInclusive<usize> [value_name = "K", value_parser = range];
        /// The form of the Gaussians' covariance matrices [default: full]
        covariance: Covariance [value_parser = choice::<Covariance>()];
        /// The factors of a principal or canonical covariance
        factors: usize [value_name = "Q"];
        /// How many of the leading columns make the first set of a canonical covariance
        first_set: usize [value_name = "N"];
        /// Grow the Gaussians of a mixture as the leaves of a binary tree of this depth
        depth: usize [value_name = "D"];
        /// The rows that the pooled covariance is worth to each Gaussian. 0 is maximum likelihood
        /// [default: 1]
        shrinkage: f64 [value_name = "ROWS"];
    } {
        /// Fit every kind, and keep the best on the --holdout rows, or else by BIC
        compare => compare(true);
    }

    Prediction "Prediction" {
        /// The columns to predict. The others are the inputs
        target: Vec<String> [value_name = "COLS", value_delimiter = ',', required = true];
        /// The column of trials, of which a binomial target counts the successes
        trials: String [value_name = "COL"];
        /// A column that is 1 where the target is only a lower bound, and otherwise 0
        censored: String [value_name = "COL"];
        /// A column that names each row's subject. All of a subject's rows have one expert
        subject: String [value_name = "COL"];
        /// Give every expert the same slopes in these inputs
        shared: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// Add the target's last P values to the experts' inputs. The rows must be in order
        lags: usize [value_name = "P"];
        /// Trades time for accuracy in the default fit, from 0.1 to 100 [default: 1]
        effort: f64 [value_name = "E"];
        /// The precision of the prior on standardised slopes. 0 is maximum likelihood [default: chosen;
        /// 0.1 for one tree]
        ridge: f64 [value_name = "R"];
        /// The inputs that the gates see [default: all]
        gate_inputs: Vec<String>, via inputs [value_name = "COLS|none", value_delimiter = ','];
        /// The inputs that the experts see [default: all]
        expert_inputs: Vec<String>, via inputs [value_name = "COLS|none", value_delimiter = ','];
        /// A column that each expert adds to its linear predictor, such as the log of an exposure
        offset: String [value_name = "COL"];
        /// Take these inputs as categories, even if they hold numbers
        categorical: Vec<String> [value_name = "COLS", value_delimiter = ','];
        /// Leave this share of the rows out at random, and calibrate `predict --interval` on them
        calibrate: f64 [value_name = "FRACTION"];
    } {
        /// Add an expert that always gives zero, for counts or positive amounts
        zero_inflated => zero_inflated(true);
        /// Give every expert the same variance, or the same scale, shape, size or precision
        shared_variance => shared_variance(true);
    }

    OneTree "One tree (with no size, cross-validation chooses and averages trees)" {
        /// One gate over K experts. A range such as 1..4 is compared by BIC
        experts: Vec<RangeInclusive<usize>>, via joined
            [value_name = "K", value_delimiter = ',', value_parser = range];
        /// A balanced tree with D levels of gates. A range such as 0..3 is compared by BIC
        depth: Vec<RangeInclusive<usize>>, via joined
            [value_name = "D", value_delimiter = ',', value_parser = range];
        /// The children of each of those gates [default: 2]
        branching: usize [value_name = "K"];
        /// Stop EM by a random share of the rows, such as 0.2, or by a number of folds, such as 5
        early_stopping: EarlyStopping [value_name = "SHARE|FOLDS", value_parser = early_stopping];
        /// What chooses among several sizes [default: bic]
        criterion: Criterion [value_parser = choice::<Criterion>()];
        /// Test each of several sizes against the next, on N samples from the smaller
        bootstrap: usize [value_name = "N"];
        /// Begin EM at these values, in the order of `show --coefficients`
        start_values: Vec<f64>
            [value_name = "VALUES", value_delimiter = ',', allow_hyphen_values = true];
    } {
        /// A binary tree, grown and pruned by description length
        grow => grow(true);
        /// A binary tree, started from a pruned CART tree
        cart => cart(true);
        /// Remove experts while that shortens the description length
        prune => prune(true);
        /// Skip the standard errors, which take two passes over the rows for each parameter
        no_errors => standard_errors(false);
    }

    Nodes "Nodes (with no size, these make one gate whose experts are counted by BIC)" {
        /// The kind of gate [default: linear]
        gates: Gates [value_parser = choice::<Gates>()];
        /// Give each gate a hidden layer of N units
        gate_units: usize [value_name = "N"];
        /// Give each expert a hidden layer of N units
        expert_units: usize [value_name = "N"];
        /// A column that changes wherever a new sequence of --markov or --lags begins
        sequence: String [value_name = "COL"];
    } {
        /// Make each gate's decision depend on its last one. The rows must be in order
        markov => markov(true);
        /// Start each chain in its stationary distribution. The gates must have no inputs
        stationary => stationary(true);
    }
}
