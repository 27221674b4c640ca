//! The tests that every [`Store`] must pass, for this crate's stores and for yours.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::{Ageing, Claim, Clock, Decision, ManualClock, Permit, Refusal, Store, Window};

const SECOND: Duration = Duration::from_secs(1);

/// Runs the suite. `open` returns an empty store that reads the given clock.
///
/// # Panics
/// When the store gives a wrong answer or an error.
pub async fn run<S: Store>(open: impl AsyncFn(ManualClock) -> S) {
    let fresh = async || {
        let clock = ManualClock::default();
        clock.advance(Duration::from_secs(1_800_000_000));
        (open(clock.clone()).await, clock)
    };
    let (store, clock) = fresh().await;
    a_permit_in_flight_holds_its_place(&store, &clock).await;
    let (store, clock) = fresh().await;
    a_pause_is_only_extended(&store, &clock).await;
    for seed in 0..12 {
        let (store, clock) = fresh().await;
        agrees_with_brute_force(&store, &clock, seed).await;
    }
}

async fn acquire(store: &impl Store, claims: &[Claim<'_>], ageing: Ageing) -> Decision {
    store.acquire(claims, ageing).await.expect("acquire")
}

async fn a_permit_in_flight_holds_its_place(store: &impl Store, clock: &ManualClock) {
    let claims = [Claim { key: "k", windows: &[Window::per_second(1)] }];
    let ageing = Ageing::FromReply { timeout: 30 * SECOND };
    let refused = Decision::Refused(Refusal { retry_after: SECOND, paused: false });

    let Decision::Granted(permit) = acquire(store, &claims, ageing).await else { panic!("the first permit is free") };
    clock.advance(5 * SECOND);
    assert_eq!(acquire(store, &claims, ageing).await, refused, "in flight");
    store.settle(&claims, permit).await.expect("settle");
    assert_eq!(acquire(store, &claims, ageing).await, refused, "just settled");
    clock.advance(SECOND);
    assert!(matches!(acquire(store, &claims, ageing).await, Decision::Granted(_)));

    // That permit's holder died, so it ages from its timeout.
    clock.advance(30 * SECOND);
    assert_eq!(acquire(store, &claims, ageing).await, refused, "just timed out");
    clock.advance(SECOND);
    assert!(matches!(acquire(store, &claims, ageing).await, Decision::Granted(_)));
}

async fn a_pause_is_only_extended(store: &impl Store, clock: &ManualClock) {
    let claims = [Claim { key: "k", windows: &[] }];
    store.pause("k", 10 * SECOND).await.expect("pause");
    store.pause("k", SECOND).await.expect("pause");
    let refused = Decision::Refused(Refusal { retry_after: 10 * SECOND, paused: true });
    assert_eq!(acquire(store, &claims, Ageing::FromAdmission).await, refused);
    clock.advance(10 * SECOND);
    assert!(matches!(acquire(store, &claims, Ageing::FromAdmission).await, Decision::Granted(_)));
}

/// A reference limiter: it forgets nothing, and finds a wait by trying each millisecond.
#[derive(Default)]
struct Model {
    /// For each permit ever granted: its keys, and the millisecond it ages from.
    permits: Vec<(Vec<usize>, i64)>,
    paused_until: [i64; 3],
}

impl Model {
    /// The key's permits that `window` holds at `at`, if all those in flight were settled at `now`.
    fn used(&self, key: usize, window: &Window, now: i64, at: i64) -> u32 {
        let holds = |stamp: i64| at - stamp.min(now) < window.period.as_millis() as i64;
        self.permits.iter().filter(|(keys, stamp)| holds(*stamp) && keys.contains(&key)).count() as u32
    }

    fn wait(&self, keys: &[usize], windows: &[Vec<Window>], now: i64) -> Duration {
        let has_room = |key: usize, at: i64| {
            self.paused_until[key] <= at && windows[key].iter().all(|w| self.used(key, w, now, at) < w.limit)
        };
        let free_at = (now..).find(|at| keys.iter().all(|key| has_room(*key, *at))).expect("room comes");
        Duration::from_millis((free_at - now) as u64)
    }
}

async fn agrees_with_brute_force(store: &impl Store, clock: &ManualClock, seed: u64) {
    const NAMES: [&str; 3] = ["a", "b", "global"];
    let mut rng = StdRng::seed_from_u64(seed);
    let window = |period: u64| Window { limit: 1, period: Duration::from_millis(period) };
    let mut windows = [vec![window(5), window(40), window(150)], vec![window(60)], vec![window(10), window(25)]];
    let mut model = Model::default();
    let mut held: Vec<(usize, Permit)> = Vec::new();

    for step in 0..400 {
        let place = format!("seed {seed}, step {step}");
        if step % 80 == 0 {
            for window in windows.iter_mut().flatten() {
                window.limit = rng.random_range(1..=3 + window.period.as_millis() as u32 / 12);
            }
        }
        let claim = |key: usize| Claim { key: NAMES[key], windows: &windows[key] };
        let claims = |keys: &[usize]| keys.iter().copied().map(claim).collect::<Vec<_>>();
        clock.advance(Duration::from_millis([0, 0, 1, 2, 3, 9, 30][rng.random_range(0..7)]));
        let now = clock.now().0 / 1000;
        let key = rng.random_range(0..2);

        match rng.random_range(0..20) {
            0 => {
                let millis = rng.random_range(0..40);
                store.pause(NAMES[key], Duration::from_millis(millis)).await.expect("pause");
                model.paused_until[key] = model.paused_until[key].max(now + millis as i64);
            }
            choice @ 1..=6 if !held.is_empty() => {
                let (index, permit) = held.swap_remove(rng.random_range(0..held.len()));
                let (keys, stamp) = &mut model.permits[index];
                if choice <= 2 {
                    store.refund(&claims(keys), permit).await.expect("refund");
                    keys.clear();
                } else {
                    store.settle(&claims(keys), permit).await.expect("settle");
                    *stamp = now;
                }
            }
            _ => {
                let keys = if rng.random() { vec![key] } else { vec![key, 2] };
                let timeout = [0, 0, 20][rng.random_range(0..3)];
                let ageing = match timeout {
                    0 => Ageing::FromAdmission,
                    _ => Ageing::FromReply { timeout: Duration::from_millis(timeout) },
                };
                let wait = model.wait(&keys, &windows, now);
                match acquire(store, &claims(&keys), ageing).await {
                    Decision::Granted(permit) => {
                        assert_eq!(wait, Duration::ZERO, "{place}: granted without room");
                        model.permits.push((keys.clone(), now + timeout as i64));
                        let room =
                            |key: usize| windows[key].iter().map(|w| w.limit - model.used(key, w, now, now)).min();
                        assert_eq!(Some(permit.remaining), keys.iter().copied().filter_map(room).min(), "{place}");
                        held.push((model.permits.len() - 1, permit));
                    }
                    Decision::Refused(refusal) => {
                        assert_ne!(wait, Duration::ZERO, "{place}: refused despite room");
                        let paused = keys.iter().any(|key| model.paused_until[*key] > now);
                        assert_eq!(refusal, Refusal { retry_after: wait, paused }, "{place}");
                    }
                }
            }
        }

        let usage = store.usage(claim(key)).await.expect("usage");
        let used: Vec<u32> = windows[key].iter().map(|window| model.used(key, window, now, now)).collect();
        assert_eq!((usage.used, usage.retry_after), (used, model.wait(&[key], &windows, now)), "{place}");
        assert_eq!(usage.paused_for.as_millis() as i64, (model.paused_until[key] - now).max(0), "{place}");
    }
}
