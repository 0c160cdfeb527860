//! The one limit on this process's requests to stores. It shrinks when they answer 503 or 429, and then grows back.
//!
//! A store that is overloaded shares out what it can serve. So each worker asks for a little more than it was just
//! served, and together they keep the store full without flooding it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// The limit is set anew this often.
const WINDOW: Duration = Duration::from_secs(1);
/// Fewer refusals in a window than both this count and this share are taken for chance.
const CHANCE: (u32, f64) = (3, 0.02);
/// After an overload, the limit is what was served, times this, plus this. The sum lets a small share catch up.
const HEADROOM: (f64, f64) = (1.05, 2.0);
const LEAST_RATE: f64 = 5.0;
/// The limit is lifted after this many windows with no overload.
const CALM_WINDOWS: u32 = 20;
/// Timers are coarse, so a request that is late by up to this much lets the next ones follow at once.
const CATCH_UP: Duration = Duration::from_millis(50);

pub(crate) static LIMIT: Limit = Limit::new();

/// Whether a store has asked this process to slow down in the last few seconds.
pub fn is_throttled() -> bool {
    let mut rate = LIMIT.rate.lock();
    rate.now().is_some() && rate.calm_windows < CALM_WINDOWS / 4
}

pub(crate) struct Limit {
    rate: Mutex<Rate>,
    /// Requests wait for this lock in the order in which they came.
    next_turn: tokio::sync::Mutex<Option<Instant>>,
}

struct Rate {
    a_second: Option<f64>,
    window_start: Option<Instant>,
    served: u32,
    refused: u32,
    calm_windows: u32,
    served_at: Option<Instant>,
}

impl Rate {
    /// The requests a second that are allowed, if there is a limit.
    fn now(&mut self) -> Option<f64> {
        let windows = self.window_start.get_or_insert_with(Instant::now).elapsed().div_duration_f64(WINDOW) as u32;
        if windows > 0 {
            let (served, refused) = (f64::from(std::mem::take(&mut self.served)), std::mem::take(&mut self.refused));
            let is_overload = refused >= CHANCE.0 && f64::from(refused) > CHANCE.1 * served;
            if is_overload {
                if self.a_second.is_none() {
                    tracing::warn!(
                        "a store is turning requests down as too many, so they are slowed to what it serves"
                    );
                }
                let rate = served / WINDOW.as_secs_f64() * HEADROOM.0 + HEADROOM.1;
                (self.a_second, self.calm_windows) = (Some(rate.max(LEAST_RATE)), 0);
            }
            for _ in u32::from(is_overload)..windows.min(CALM_WINDOWS + 1) {
                // Slowly near the last limit, and then ever faster.
                self.calm_windows = self.calm_windows.saturating_add(1);
                let growth = 1.0 + (0.025 * f64::from(self.calm_windows).exp2()).min(1.0);
                self.a_second = self.a_second.filter(|_| self.calm_windows < CALM_WINDOWS).map(|rate| rate * growth);
            }
            self.window_start = Some(Instant::now());
        }
        self.a_second
    }
}

impl Limit {
    const fn new() -> Self {
        let rate = Rate { a_second: None, window_start: None, served: 0, refused: 0, calm_windows: 0, served_at: None };
        Self { rate: Mutex::new(rate), next_turn: tokio::sync::Mutex::const_new(None) }
    }

    /// Waits until one more request may be sent.
    pub async fn wait_for_turn(&self) {
        if self.rate.lock().now().is_none() {
            return;
        }
        let mut next_turn = self.next_turn.lock().await;
        let Some(rate) = self.rate.lock().now() else { return };
        let turn = next_turn.unwrap_or_else(Instant::now).max(Instant::now() - CATCH_UP);
        if turn > Instant::now() {
            sleep_until(turn).await;
        }
        *next_turn = Some(turn + Duration::from_secs_f64(rate.recip()));
    }

    /// Counts an answer.
    pub fn note(&self, is_refused: bool) {
        let mut rate = self.rate.lock();
        rate.now();
        match is_refused {
            true => rate.refused += 1,
            false => (rate.served, rate.served_at) = (rate.served + 1, Some(Instant::now())),
        }
    }

    /// Whether any request has been served that lately.
    pub fn has_served_within(&self, time: Duration) -> bool {
        self.rate.lock().served_at.is_some_and(|at| at.elapsed() < time)
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    /// The requests that are served and refused each second, when eight workers have 32 in flight for 30 ms each.
    async fn run(seconds: usize, capacity: impl Fn(usize) -> f64, chance: f64) -> Vec<[f64; 2]> {
        let (started, limits) = (Instant::now(), [(); 8].map(|()| Limit::new()));
        let store = Mutex::new((vec![[0.0; 2]; seconds], 0.0, started, fastrand::Rng::with_seed(1)));
        let answer = || {
            let ((counts, tokens, filled_at, random), second) =
                (&mut *store.lock(), started.elapsed().as_secs() as usize);
            *tokens = (*tokens + filled_at.elapsed().as_secs_f64() * capacity(second)).min(capacity(second) / 10.0);
            let is_refused = *tokens < 1.0 || random.f64() < chance;
            (*tokens, *filled_at) = (*tokens - f64::from(!is_refused), Instant::now());
            counts.get_mut(second)?[usize::from(is_refused)] += 1.0;
            Some(is_refused)
        };
        let lane = async |limit: &Limit| {
            while let ((), Some(is_refused)) = (limit.wait_for_turn().await, answer()) {
                sleep(Duration::from_millis(30)).await;
                limit.note(is_refused);
            }
        };
        join_all(limits.iter().flat_map(|limit| [limit; 32]).map(lane)).await;
        store.into_inner().0
    }

    #[tokio::test(start_paused = true)]
    async fn workers_fill_a_store_without_flooding_it_and_follow_it_when_it_grows() {
        let counts = run(30, |second| if second < 20 { 500.0 } else { 1e6 }, 0.0).await;
        let [served, refused] = [0, 1].map(|kind| counts[3..20].iter().map(|second| second[kind]).sum::<f64>() / 17.0);
        assert!(served > 0.95 * 500.0 && refused < 0.15 * served, "{counts:?}");
        assert!(counts[29][0] > 8000.0, "{counts:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn refusals_by_chance_slow_nothing() {
        let counts = run(6, |_| 1e6, 0.005).await;
        assert!(counts[5][0] > 8000.0, "{counts:?}");
    }
}
