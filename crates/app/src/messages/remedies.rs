//! How to do something, for each way in. Each text is an order that fits into a longer sentence.

use super::{Audience, Channel};

impl Audience {
    pub(super) fn retry(self) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "run `sluza retry`", "uruchom `sluza retry`"),
            Channel::Api => {
                say!(self, "call `POST /v1/invoices/{{id}}/retry`", "wywołaj `POST /v1/invoices/{{id}}/retry`")
            }
            Channel::Dashboard => say!(self, "press Retry", "naciśnij Ponów"),
            Channel::Inbox => say!(self, "have an operator retry it", "poproś operatora o ponowienie"),
        }
    }

    /// For a cause that has blocked all of a context's invoices.
    pub(super) fn retry_all(self) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "run `sluza retry --all`", "uruchom `sluza retry --all`"),
            _ => self.retry(),
        }
    }

    pub(super) fn cancel(self) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "run `sluza cancel`", "uruchom `sluza cancel`"),
            Channel::Api => {
                say!(self, "call `POST /v1/invoices/{{id}}/cancel`", "wywołaj `POST /v1/invoices/{{id}}/cancel`")
            }
            Channel::Dashboard | Channel::Inbox => {
                say!(self, "have an operator cancel it", "poproś operatora o anulowanie")
            }
        }
    }

    pub(super) fn dismiss(self) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "run `sluza dismiss`", "uruchom `sluza dismiss`"),
            Channel::Api => {
                say!(self, "call `POST /v1/invoices/{{id}}/dismiss`", "wywołaj `POST /v1/invoices/{{id}}/dismiss`")
            }
            Channel::Dashboard => say!(self, "press Dismiss", "oznacz ją jako załatwioną"),
            Channel::Inbox => {
                say!(self, "have an operator dismiss it", "poproś operatora o oznaczenie jej jako załatwionej")
            }
        }
    }

    pub(super) fn name_context(self) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "name the context with --context", "wskaż podatnika opcją --context"),
            Channel::Api => {
                say!(self, "name the context in the parameter `context`", "wskaż podatnika w parametrze `context`")
            }
            Channel::Dashboard => say!(self, "choose the context", "wybierz podatnika"),
            Channel::Inbox => say!(
                self,
                "send the file through the API or the command line, where a context can be named",
                "wyślij plik przez API lub z wiersza poleceń, gdzie można wskazać podatnika",
            ),
        }
    }

    /// How a technical correction names its original.
    pub(super) fn name_original(self) -> String {
        match self.channel {
            Channel::CommandLine => {
                say!(self, "with --replaces and that id", "z opcją --replaces i tym identyfikatorem")
            }
            Channel::Api => {
                say!(self, "with that id in the parameter `replaces`", "z tym identyfikatorem w parametrze `replaces`")
            }
            Channel::Dashboard | Channel::Inbox => {
                say!(self, "through the API or the command line", "przez API lub z wiersza poleceń")
            }
        }
    }

    /// A pointer to the command that lists what was not found. Other channels get none.
    pub(super) fn see_command(self, command: &str) -> String {
        match self.channel {
            Channel::CommandLine => say!(self, "; `{command}` lists them", "; listę pokazuje `{command}`"),
            _ => String::new(),
        }
    }
}
