//! Running under the service manager of Windows, and with as much stack as on other systems.

use std::ffi::OsString;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;
use windows_service::service::{
    ServiceControl, ServiceControlAccept, ServiceExitCode, ServiceState, ServiceStatus, ServiceType,
};
use windows_service::service_control_handler::{self, ServiceControlHandlerResult, ServiceStatusHandle};
use windows_service::{define_windows_service, service_dispatcher};

use crate::cli::Cli;
use crate::exit::Exit;
use crate::terminal::say;

/// Windows gives the main thread 1 MB, and Linux 8.
const STACK_BYTES: usize = 8 << 20;
/// A process that holds one service may give any name for it.
const NAME: &str = "sluza";
const TIME_TO_STOP: Duration = Duration::from_secs(40);

pub(crate) static STOP: Notify = Notify::const_new();
pub(crate) static RELOAD: Notify = Notify::const_new();
/// The service manager calls a function that can carry no data.
static COMMAND: Mutex<Option<Cli>> = Mutex::new(None);
static STATUS: OnceLock<ServiceStatusHandle> = OnceLock::new();

define_windows_service!(entry_point, run_service);

pub(crate) fn run(cli: Cli) -> Exit {
    if !cli.is_service() {
        return with_large_stack(cli);
    }
    *COMMAND.lock().unwrap_or_else(PoisonError::into_inner) = Some(cli);
    if service_dispatcher::start(NAME, entry_point).is_err() {
        eprintln!("error: --service is for the service manager; register this command with `sc.exe create`");
        return Exit::Unusable;
    }
    Exit::Done
}

fn with_large_stack(cli: Cli) -> Exit {
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| crate::run(cli));
    thread.ok().and_then(|thread| thread.join().ok()).unwrap_or(Exit::Unusable)
}

fn report(current_state: ServiceState, exit: Exit) {
    let controls = ServiceControlAccept::STOP | ServiceControlAccept::PRESHUTDOWN | ServiceControlAccept::PARAM_CHANGE;
    let status = ServiceStatus {
        service_type: ServiceType::OWN_PROCESS,
        current_state,
        controls_accepted: if current_state == ServiceState::Running {
            controls
        } else {
            ServiceControlAccept::empty()
        },
        exit_code: match exit {
            Exit::Done => ServiceExitCode::NO_ERROR,
            failure => ServiceExitCode::ServiceSpecific(failure as u32),
        },
        checkpoint: 0,
        wait_hint: if current_state == ServiceState::StopPending { TIME_TO_STOP } else { Duration::ZERO },
        process_id: None,
    };
    if let Some(Err(error)) = STATUS.get().map(|handle| handle.set_service_status(status)) {
        say(format!("error: the service manager takes no status: {error}"));
    }
}

fn obey(control: ServiceControl) -> ServiceControlHandlerResult {
    match control {
        ServiceControl::Stop | ServiceControl::Preshutdown => {
            report(ServiceState::StopPending, Exit::Done);
            STOP.notify_one();
        }
        ServiceControl::ParamChange => RELOAD.notify_one(),
        ServiceControl::Interrogate => {}
        _ => return ServiceControlHandlerResult::NotImplemented,
    }
    ServiceControlHandlerResult::NoError
}

fn run_service(_: Vec<OsString>) {
    let Some(cli) = COMMAND.lock().unwrap_or_else(PoisonError::into_inner).take() else { return };
    let Ok(handle) = service_control_handler::register(NAME, obey) else { return };
    STATUS.get_or_init(|| handle);
    report(ServiceState::Running, Exit::Done);
    report(ServiceState::Stopped, with_large_stack(cli));
}
