//! Estimates and accounts in words.

use cost::{Account, Estimate, Quote, dollars};
use indicatif::{DecimalBytes, HumanCount};

use crate::words::{count, duration};

/// The price, what it rests on, and the advice.
pub(crate) fn estimate_in_brief(estimate: &Estimate) -> Vec<String> {
    [headline(estimate), estimate.advice.clone()].concat()
}

/// The same, with the bill and the other fleets.
pub(crate) fn estimate_in_full(estimate: &Estimate) -> Vec<String> {
    let mut lines = headline(estimate);
    let decimals = if estimate.total_usd < 1.0 { 4 } else { 2 };
    let row = |name: &str, usd: f64, detail: &str| {
        format!("  {name:<22}{:>10}  {detail}", format!("${usd:.decimals$}")).trim_end().to_owned()
    };
    let (requests, whole) = (estimate.input + estimate.output, |number: f64| HumanCount(number.round() as u64));

    lines.push(String::new());
    for (item, usd) in estimate.usd.items() {
        let detail = match item {
            "GETs" => format!("{}, of which {} for chunks", whole(requests.gets), whole(estimate.input.gets)),
            "PUTs and LISTs" => format!("{} and {}", whole(requests.puts), whole(requests.lists)),
            _ => String::new(),
        };
        lines.push(row(item, usd, &detail));
        if item == "compute" {
            for phase in &estimate.phases {
                let detail = format!("{}, {}", count(phase.tasks, "task"), duration(phase.wall_seconds));
                lines.push(row(&format!("  {}", phase.name), phase.usd, &detail));
            }
            let in_tasks: f64 = estimate.phases.iter().map(|phase| phase.usd).sum();
            lines.push(row("  start-up and idling", (usd - in_tasks).max(0.0), ""));
        }
    }
    let (size, month) = (DecimalBytes(estimate.result_bytes as u64), dollars(estimate.result_usd_a_month));
    lines.push(format!("The result takes about {size}, and {month} a month to keep."));

    // Past the fastest fleet, one more size shows that the rest are no use.
    let is_faster =
        |pair: &[Quote]| pair[1].wall_seconds < 0.99 * pair[0].wall_seconds || pair[1].vcpus <= estimate.vcpus;
    let useful = estimate.fleets.windows(2).rposition(is_faster).map_or(2, |last| last + 3);
    for quotes in [&estimate.fleets[..useful.min(estimate.fleets.len())], &estimate.targets] {
        lines.push(format!("\n  {:<18}{:>7}{:>8}{:>10}{:>12}", "target", "factor", "vCPUs", "time", "price"));
        lines.extend(quotes.iter().map(|quote| {
            let Quote { target, speed_factor, vcpus, .. } = quote;
            let (time, price) = (duration(quote.wall_seconds), dollars(quote.total_usd));
            let mark = if (target, vcpus) == (&estimate.target, &estimate.vcpus) { "  <- priced above" } else { "" };
            format!("  {target:<18}{speed_factor:>7}{vcpus:>8}{time:>10}{price:>12}{mark}")
        }));
    }
    lines.extend(estimate.advice.iter().map(|advice| format!("\n{advice}")));
    lines
}

fn headline(estimate: &Estimate) -> Vec<String> {
    let [low, high] = estimate.total_usd_interval.map(dollars);
    let interval =
        estimate.sample.filter(|_| low != high).map_or(String::new(), |_| format!(" (90% interval {low} to {high})"));
    let memory = estimate
        .peak_memory_bytes
        .map_or(String::new(), |bytes| format!(". One task takes about {} of memory", DecimalBytes(bytes)));
    let basis = estimate.sample.map_or("Nothing was measured".into(), |sample| {
        format!("Sampled {} in {}", count(sample.tasks, "task"), duration(sample.seconds))
    });
    vec![
        format!(
            "Estimate: {}{interval} and {} on {} of {}.",
            dollars(estimate.total_usd),
            duration(estimate.wall_seconds),
            count(estimate.vcpus, "vCPU"),
            estimate.target,
        ),
        format!(
            "{}: {:.*} CPU-hours ({}) at this machine's speed{memory}.",
            count(estimate.tasks, "task"),
            if estimate.cpu_hours < 1.0 { 4 } else { 1 },
            estimate.cpu_hours,
            duration(estimate.cpu_hours * 3600.0),
        ),
        format!(
            "{basis}. Speed factor {} (--speed-factor); prices of {} in {} (--prices).",
            estimate.speed_factor, estimate.prices_date, estimate.prices_region,
        ),
    ]
}

/// What a job has cost, beside its estimate and its budget.
pub(crate) fn account_line(account: &Account) -> String {
    let (spent, time) = (dollars(account.actual_usd), duration(account.wall_seconds));
    let mut line = format!("Spent {spent} in {time}, at the prices of {}", account.target);
    if let Some(estimate) = &account.estimate {
        line += &format!("; estimated {} and {}", dollars(estimate.total_usd), duration(estimate.wall_seconds));
    }
    line + &account.budget_usd.map_or(String::new(), |budget| format!("; budget {}", dollars(budget))) + "."
}

/// Prints an estimate in full, or as one line of JSON.
pub(crate) fn print_estimate(estimate: &Estimate, as_json: bool) -> crate::Result {
    if as_json {
        crate::say!("{}", serde_json::to_string(estimate)?);
    } else {
        crate::say!("{}", estimate_in_full(estimate).join("\n"));
    }
    Ok(())
}
