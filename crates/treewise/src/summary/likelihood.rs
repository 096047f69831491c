//! The summaries of mixtures of experts and of Gaussians.

use std::fmt::{self, Write};

use serde_json::{Value, json};
use treewise_core::FitReport;
use treewise_hme::{Experts, Gates, Hme, Mixture, Score, Summary, TreeNode, Warning};
use treewise_prepare::Design;

use super::answers::describe_held_out;
use super::format::{
    counted, figure, merged, percent, print_table, report_as_json, report_in_words, rows_of, words,
};
use crate::model::{ModelFile, Names};
use crate::spec::{Mention, Setting, Wording, alternatives};

/// Longer tables are left to the table of estimates.
const MOST_LINES: usize = 64;

fn score_as_json(score: &Score, unit: &str) -> Value {
    json!({
        unit: score.experts,
        "log_likelihood": score.log_likelihood,
        "parameters": score.parameters,
        "aic": score.aic(),
        "bic": score.bic(),
        "icl": score.icl(),
    })
}

fn fit_as_json(summary: &Summary, report: &FitReport<Warning>, unit: &str) -> Value {
    let optima = summary.optima.iter().map(|optimum| {
        json!({
            "objective": optimum.objective,
            "log_likelihood": optimum.log_likelihood,
            "starts": optimum.starts,
            "at_floor": optimum.is_at_floor,
        })
    });
    let choice = json!({
        "effective_parameters": summary.effective_parameters,
        "sizes": summary.sizes.iter().map(|score| score_as_json(score, unit)).collect::<Value>(),
        "optima": optima.collect::<Value>(),
        "tests": summary.tests,
    });
    merged(merged(report_as_json(report), score_as_json(&summary.score, unit)), choice)
}

pub(super) fn mixture_as_json(mixture: &Mixture) -> Value {
    let covariances = mixture.covariances();
    let parameters = json!({
        "weights": mixture.weights(),
        "loadings": mixture.loadings().iter().map(rows_of).collect::<Vec<_>>(),
        "means": rows_of(&mixture.means()),
        "covariances": covariances.iter().map(rows_of).collect::<Vec<_>>(),
    });
    merged(fit_as_json(mixture.summary(), mixture.report(), "gaussians"), parameters)
}

pub(super) fn experts_as_json(design: &Design, model: &Hme) -> Value {
    let mut object = json!({
        "family": model.family().name(),
        "families": model.families(),
        "targets": design.targets(),
        "target_classes": Vec::from_iter((0..model.targets()).map(|j| design.classes_of(j))),
        "classes": design.classes(),
        "trees": model.trees(),
        "stack": model.stack_shares().map(|[boosting, linear, network]| {
            json!({"boosting": boosting, "linear": linear, "network": network})
        }),
        "gate_kind": model.gates(),
        "expert_kind": model.experts(),
        "loadings": model.loadings().iter().map(rows_of).collect::<Vec<_>>(),
        "calibrated": model.is_calibrated(),
        "why_no_errors": model.why_no_errors().map(|reason| reason.to_string()),
    });
    if model.is_one_tree() {
        let node = |node: TreeNode| json!({"children": node.children, "share": node.share});
        object["nodes"] = model.nodes().into_iter().map(node).collect();
        let names = Names::new(design, model);
        let coefficients = model.coefficients().into_iter().map(|coefficient| {
            json!({
                "node": coefficient.node,
                "output": names.output(&coefficient),
                "term": names.term(&coefficient),
                "estimate": coefficient.estimate,
                "standard_error": coefficient.standard_error,
                "interval": coefficient.interval,
                "p_value": coefficient.p_value,
            })
        });
        object["coefficients"] = coefficients.collect();
    }
    merged(fit_as_json(model.summary(), model.report(), "experts"), object)
}

fn describe_fit(
    file: &ModelFile,
    summary: &Summary,
    report: &FitReport<Warning>,
    unit: &str,
    out: &mut dyn Write,
) -> fmt::Result {
    let score = &summary.score;
    let effective =
        summary.effective_parameters.filter(|&count| count < score.parameters as f64 - 0.05);
    writeln!(out, "{}", report_in_words(report))?;
    writeln!(
        out,
        "Log-likelihood {:.2} with {}{}; AIC {:.2}, BIC {:.2}{}",
        score.log_likelihood,
        counted(score.parameters, "parameter"),
        effective.map_or(String::new(), |count| format!(" ({count:.1} effective)")),
        score.aic(),
        score.bic(),
        score
            .icl()
            .filter(|_| score.experts > 1)
            .map_or(String::new(), |icl| format!(", ICL {icl:.2}"))
    )?;
    describe_held_out(file, out)?;
    if !summary.sizes.is_empty() {
        let mut rows = vec![words([unit, "parameters", "log-likelihood", "AIC", "BIC"])];
        rows[0].extend(summary.sizes[0].icl().map(|_| "ICL".into()));
        rows.extend(summary.sizes.iter().map(|size| {
            let counts = [size.experts, size.parameters].map(|count| count.to_string());
            let criteria =
                [size.log_likelihood, size.aic(), size.bic()].into_iter().chain(size.icl());
            let criteria = criteria.map(|x| format!("{x:.2}"));
            let is_chosen =
                size.experts == score.experts && (size.bic() - score.bic()).abs() < 0.01;
            counts.into_iter().chain(criteria).chain(is_chosen.then(|| "chosen".into())).collect()
        }));
        print_table(&rows, 0, out)?;
    }
    if !summary.tests.is_empty() {
        let mut rows = vec![words([unit, "against", "likelihood ratio", "samples", "p-value"])];
        rows.extend(summary.tests.iter().map(|test| {
            let [experts, against, samples] =
                [test.experts, test.against, test.samples].map(|count| count.to_string());
            vec![
                experts,
                against,
                format!("{:.2}", test.statistic),
                samples,
                format!("{:.3}", test.p_value),
            ]
        }));
        print_table(&rows, 0, out)?;
    }
    if summary.optima.len() > 1 {
        let mut rows = vec![words(["optimum", "starts", "log-likelihood", "with prior"])];
        rows.extend(summary.optima.iter().take(10).enumerate().map(|(k, optimum)| {
            let counts = [k, optimum.starts].map(|count| count.to_string());
            let values = [optimum.log_likelihood, optimum.objective].map(|x| format!("{x:.2}"));
            let remark = optimum.is_at_floor.then(|| "a variance at its floor".into());
            counts.into_iter().chain(values).chain(remark).collect()
        }));
        print_table(&rows, 0, out)?;
    }
    Ok(())
}

pub(super) fn describe_mixture(
    file: &ModelFile,
    mixture: &Mixture,
    wording: &dyn Wording,
    out: &mut dyn Write,
) -> fmt::Result {
    let (count, columns) = (mixture.components(), mixture.columns());
    writeln!(out, "{} over {}", counted(count, "Gaussian"), counted(columns, "column"))?;
    describe_fit(file, mixture.summary(), mixture.report(), "gaussians", out)?;
    let (means, shown) = (mixture.means(), columns.min(6));
    let heads = file.columns()[..shown].iter().map(|name| format!("mean {name}"));
    let mut rows = vec![words(["gaussian", "weight"]).into_iter().chain(heads).collect()];
    rows.extend(mixture.weights().into_iter().enumerate().map(|(k, weight)| {
        let means = means.row(k)[..shown].iter().map(|&mean| figure(mean));
        [k.to_string(), percent(weight)].into_iter().chain(means).collect::<Vec<_>>()
    }));
    print_table(&rows, 0, out)?;
    writeln!(out, "\nFor the estimates, {}.", wording.estimates())
}

/// A line for each node, with each one's subtree indented under it.
fn outline(nodes: &[TreeNode]) -> Vec<Vec<String>> {
    let (mut rows, mut pending) = (vec![words(["node", "share"])], vec![(0, 0)]);
    while let Some((at, depth)) = pending.pop() {
        let kind = if nodes[at].children.is_empty() { "expert" } else { "gate" };
        rows.push(vec![format!("{}{kind} {at}", "  ".repeat(depth)), percent(nodes[at].share)]);
        pending.extend(nodes[at].children.iter().rev().map(|&child| (child, depth + 1)));
    }
    rows
}

pub(super) fn describe_experts(
    file: &ModelFile,
    model: &Hme,
    wording: &dyn Wording,
    out: &mut dyn Write,
) -> fmt::Result {
    let (score, nodes) = (&model.summary().score, model.nodes());
    let (experts, inputs) = (counted(score.experts, "expert"), counted(model.inputs(), "input"));
    let calibrated = if model.is_calibrated() { "; intervals are calibrated" } else { "" };
    if !model.is_one_tree() {
        let average = format!("average of {} trees with {experts} in all", model.trees());
        match model.stack_shares() {
            Some(shares) => {
                let names =
                    ["boosted trees", "a linear model", "a network"].into_iter().zip(shares);
                let used = names.filter(|(_, share)| *share > 0.0);
                let used = Vec::from_iter(
                    used.map(|(name, share)| format!("{name} ({})", percent(share))),
                );
                let used =
                    if used.is_empty() { "nothing but a constant".into() } else { used.join(", ") };
                writeln!(out, "A stack of {used}, on {inputs}{calibrated}")?;
                if model.trees() > 1 {
                    writeln!(out, "An {average} gives the distribution around it")?;
                }
            }
            None => writeln!(out, "An {average}, on {inputs}{calibrated}")?,
        }
        writeln!(out, "{}", report_in_words(model.report()))?;
        let held_out =
            model.report().trace.last().map_or(String::new(), |&mean| {
                format!(", and {} in cross-validation", figure(mean))
            });
        let fitted = figure(score.log_likelihood / score.rows);
        writeln!(out, "Mean log density {fitted} in the fit{held_out}")?;
        describe_held_out(file, out)?;
        let sizes = [Setting::Experts, Setting::Depth, Setting::Grow].map(Mention::from);
        let sizes = alternatives(&sizes, wording).unwrap_or("a size".into());
        return writeln!(out, "\nFor one tree to read, give {sizes}.");
    }
    let gates = match model.gates() {
        Gates::Bayes => "; Bayes' rule does the gating".into(),
        Gates::Network(units) => format!("; each gate has {}", counted(units, "hidden unit")),
        _ => String::new(),
    };
    let leaves = match model.experts() {
        Experts::Network(units) => format!("; each expert has {}", counted(units, "hidden unit")),
        _ => String::new(),
    };
    writeln!(out, "One tree of {experts}, on {inputs}{gates}{leaves}{calibrated}")?;
    describe_fit(file, model.summary(), model.report(), "experts", out)?;
    if (2..MOST_LINES).contains(&nodes.len()) {
        print_table(&outline(&nodes), 1, out)?;
    }
    let coefficients = model.coefficients();
    if coefficients.len() > MOST_LINES {
        writeln!(out, "\nFor the estimates, {}.", wording.estimates())?;
    } else if !coefficients.is_empty() {
        let mut rows = vec![words(["node", "output", "term", "estimate"])];
        rows[0].extend(model.why_no_errors().is_none().then(|| "standard error".into()));
        let design = file.design();
        let names = Names::new(&design, model);
        rows.extend(coefficients.iter().map(|coefficient| {
            let (output, term) = (names.output(coefficient), names.term(coefficient));
            let row = [coefficient.node.to_string(), output, term, figure(coefficient.estimate)];
            row.into_iter().chain(coefficient.standard_error.map(figure)).collect()
        }));
        print_table(&rows, 3, out)?;
    }
    model.why_no_errors().map_or(Ok(()), |reason| writeln!(out, "\nNo standard errors: {reason}."))
}
