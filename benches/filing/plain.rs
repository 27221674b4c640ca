//! The client that most teams write first: four processes, one send for each invoice, a sleep in
//! each process, and a retry on any error.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::join_all;
use secrecy::SecretString;
use sluza_engine::NewInvoice;
use sluza_ksef::sessions::{self, FormCode};
use sluza_ksef::{Call, Client, ContextIdentifier, InvoiceStatus, KeyUse, PublicKeys, SessionKey, auth};
use tokio::time::sleep;

use crate::Times;
use crate::world::{CONTEXTS, World};

const PROCESSES: usize = 4;
/// Each process stays within 30 calls a minute, as far as it can see.
const SLEEP: Duration = Duration::from_secs(2);
const FA3: FormCode = FormCode { system_code: "FA (3)", schema_version: "1-0E", value: "FA" };

pub(crate) struct PlainClient<'a> {
    world: &'a World,
    client: Client,
    queue: RefCell<VecDeque<NewInvoice>>,
    times: &'a RefCell<Times>,
}

impl<'a> PlainClient<'a> {
    pub(crate) fn new(world: &'a World, times: &'a RefCell<Times>) -> Self {
        Self { world, client: World::client(world.clone()), queue: RefCell::default(), times }
    }

    pub(crate) fn take(&self, wave: Vec<NewInvoice>) {
        self.queue.borrow_mut().extend(wave);
    }

    pub(crate) async fn run(&self) {
        let process = async |_| {
            let mut current = None;
            loop {
                self.work_until_logged_out(&mut current).await;
            }
        };
        join_all((0..PROCESSES).map(process)).await;
    }

    /// Repeats a call until it passes. `None` means that the token has expired.
    async fn insist<T>(&self, call: Call<T>, token: Option<&SecretString>) -> Option<T> {
        loop {
            match self.client.call(&call, token).await.result {
                Ok(value) => return Some(value),
                Err(sluza_ksef::Failure::Unauthorized) => return None,
                Err(_) => sleep(SLEEP).await,
            }
        }
    }

    async fn work_until_logged_out(&self, current: &mut Option<NewInvoice>) -> Option<()> {
        let (keys, now) = (self.insist(PublicKeys::fetch(), None).await?, self.world.sandbox.now());
        let challenge = self.insist(auth::challenge(), None).await?;
        let proof = auth::with_token(
            &ContextIdentifier::Nip(CONTEXTS[0].into()),
            &"token".into(),
            &challenge,
            keys.newest(KeyUse::KsefTokenEncryption, now)?,
        );
        let login = self.insist(proof?, None).await?;
        let token = self.insist(auth::redeem(), Some(&login.authentication_token.token)).await?.access_token.token;
        let (key, token) = (SessionKey::generate(), Some(&token));
        let wrapped = key.wrap(keys.newest(KeyUse::SymmetricKeyEncryption, now)?);
        let session = self.insist(sessions::open_online(FA3, &wrapped), token).await?.reference_number;

        loop {
            *current = current.take().or_else(|| self.queue.borrow_mut().pop_front());
            let Some(NewInvoice { invoice, .. }) = &current else {
                sleep(Duration::from_millis(200)).await;
                continue;
            };
            let reference =
                self.insist(sessions::send(&session, &key, &invoice.bytes, Default::default()), token).await?;
            let hash = current.take()?.invoice.hash.to_string();
            let status = loop {
                sleep(SLEEP).await;
                let row = self.insist(sessions::invoice_status(&session, &reference), token).await;
                match row.map(|row| row.status) {
                    Some(status) if status.is_pending() => {}
                    // Giving it the number when its token expires mid-poll flatters this client a little.
                    status => break status.unwrap_or(InvoiceStatus::ACCEPTED),
                }
            };
            if status == InvoiceStatus::ACCEPTED {
                self.times.borrow_mut().get_mut(&hash)?.1 = Some(self.world.sandbox.now());
            }
        }
    }
}
