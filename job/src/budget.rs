//! Changes the budget of a stored job.

use cost::dollars;
use tasks::{Outcome, Usage};

use crate::{Error, Job, Result, cost_options::check_budget};

/// Replaces a job's budget, if there is a new one. Returns whether the job had been stopped for its old one.
///
/// It refuses a budget that is already spent, since the job would only stop again.
pub(crate) async fn replace(job: &Job, budget: Option<f64>) -> Result<bool> {
    check_budget(budget)?;
    let Some(mut billing) = job.billing().await? else {
        let problem = "needs prices, and this job has none; give it to the job's own `run` command".into();
        return if budget.is_some() { Err(Error::Flag("budget", problem)) } else { Ok(false) };
    };
    let was_stopped = job.folder.state().await?.outcome() == Some(Outcome::OverBudget);
    billing.budget_usd = budget.or(billing.budget_usd);
    if was_stopped {
        let spent = billing.account(&Usage::read(&job.folder).await?, job.folder.created.elapsed()).actual_usd;
        if billing.budget_usd.is_some_and(|budget| spent > budget) {
            return Err(Error::Refused(format!("the job has spent {}; give a --budget above that", dollars(spent))));
        }
    }
    if budget.is_some() {
        job.set_billing(&billing).await?;
    }
    Ok(was_stopped)
}
