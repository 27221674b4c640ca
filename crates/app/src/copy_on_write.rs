//! A value that many read and few change.

use std::sync::{Arc, PoisonError, RwLock};

/// A change copies the value only if a reader still holds it, so adding the 10,000th context is as quick as the 10th.
#[derive(Default)]
pub(crate) struct CopyOnWrite<T>(RwLock<Arc<T>>);

impl<T: Clone> CopyOnWrite<T> {
    pub(crate) fn load(&self) -> Arc<T> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn store(&self, value: T) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(value);
    }

    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        change(Arc::make_mut(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)))
    }
}
