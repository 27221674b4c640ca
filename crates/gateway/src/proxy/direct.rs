//! HTTP/1.1 without TLS, for requests that have no body, spoken in the caller's own task.
//!
//! The general client hands each request to another task and back, and this path avoids that cost.

use std::io::{self, ErrorKind};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use bytes::{Buf, Bytes, BytesMut};
use http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use sluza_http::headers;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::ServiceExt;

use super::POOL_IDLE_TIMEOUT;
use super::reply_body::{Framing, ReplyBody};

/// These two are the general client's limits too.
pub(super) const MAX_HEADERS: usize = 100;
pub(super) const MAX_HEAD_BYTES: usize = 408 << 10;
const BUFFER_BYTES: usize = 8 << 10;

/// The idle connections to one upstream, the last used at the end.
pub(crate) struct Pool {
    address: Uri,
    connector: HttpConnector,
    idle: Mutex<Vec<(Box<Connection>, Instant)>>,
}

pub(super) struct Connection {
    pub(super) stream: TcpStream,
    /// What has been read and not used yet.
    pub(super) unread: BytesMut,
    head: Vec<u8>,
}

pub(super) fn malformed(what: impl ToString) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, what.to_string())
}

/// The values are parts of `whole`, which has the same bytes as `parsed`.
pub(super) fn to_map(fields: &[httparse::Header<'_>], parsed: &[u8], whole: &Bytes) -> io::Result<HeaderMap> {
    // There is room for the gateway's own.
    let mut map = HeaderMap::with_capacity(fields.len() + 2);
    for field in fields {
        let start = (field.value.as_ptr().addr()).wrapping_sub(parsed.as_ptr().addr());
        let value = if field.value.is_empty() { Bytes::new() } else { whole.slice(start..start + field.value.len()) };
        let name = HeaderName::from_bytes(field.name.as_bytes()).map_err(malformed)?;
        map.append(name, HeaderValue::from_maybe_shared(value).map_err(malformed)?);
    }
    Ok(map)
}

fn items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
}

/// By RFC 9112, section 6.3.
fn framing(method: &Method, reply: &mut Response<()>) -> io::Result<Framing> {
    if method == Method::HEAD || matches!(reply.status(), StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
        return Ok(Framing::Length(0));
    }
    let last_coding = items(reply.headers(), TRANSFER_ENCODING).last().map(|own| own.eq_ignore_ascii_case(b"chunked"));
    if let Some(is_chunked) = last_coding {
        reply.headers_mut().remove(CONTENT_LENGTH);
        return Ok(if is_chunked { Framing::ChunkSize } else { Framing::UntilClosed });
    }
    let mut lengths = items(reply.headers(), CONTENT_LENGTH);
    let Some(first) = lengths.next() else { return Ok(Framing::UntilClosed) };
    let is_plain = first.iter().all(u8::is_ascii_digit) && lengths.all(|other| other == first);
    let length = str::from_utf8(first).ok().filter(|_| is_plain).and_then(|digits| digits.parse().ok());
    length.map(Framing::Length).ok_or_else(|| malformed("the reply's Content-Length is wrong"))
}

impl Connection {
    async fn send<B>(&mut self, request: &Request<B>) -> io::Result<()> {
        let (head, target) = (&mut self.head, request.uri().path_and_query().map_or("/", |own| own.as_str()));
        head.clear();
        [request.method().as_str(), " ", target, " HTTP/1.1\r\n"]
            .iter()
            .for_each(|part| head.extend_from_slice(part.as_bytes()));
        for (name, value) in request.headers() {
            head.extend_from_slice(name.as_ref());
            head.extend_from_slice(b": ");
            head.extend_from_slice(value.as_bytes());
            head.extend_from_slice(b"\r\n");
        }
        head.extend_from_slice(b"\r\n");
        self.stream.write_all(head).await
    }

    /// With whether it is HTTP/1.1. `None` if it has not all arrived.
    fn parse_head(&mut self) -> io::Result<Option<(Response<()>, bool)>> {
        let (mut fields, mut head) = ([const { MaybeUninit::uninit() }; MAX_HEADERS], httparse::Response::new(&mut []));
        let parser = httparse::ParserConfig::default();
        let parsed =
            parser.parse_response_with_uninit_headers(&mut head, &self.unread, &mut fields).map_err(malformed)?;
        let httparse::Status::Complete(length) = parsed else { return Ok(None) };
        let mut reply = Response::new(());
        *reply.status_mut() = StatusCode::from_u16(head.code.unwrap_or_default()).map_err(malformed)?;
        *reply.headers_mut() = to_map(head.headers, &self.unread, &Bytes::copy_from_slice(&self.unread[..length]))?;
        let is_http11 = head.version == Some(1);
        self.unread.advance(length);
        Ok(Some((reply, is_http11)))
    }

    /// Interim replies are passed over.
    async fn read_head(&mut self) -> io::Result<(Response<()>, bool)> {
        loop {
            match if self.unread.is_empty() { None } else { self.parse_head()? } {
                Some((reply, _)) if reply.status() == StatusCode::SWITCHING_PROTOCOLS => {
                    return Err(malformed("it upgrades"));
                }
                Some((reply, _)) if reply.status().is_informational() => continue,
                Some(head) => return Ok(head),
                None if self.unread.len() > MAX_HEAD_BYTES => return Err(malformed("the reply's head is too large")),
                None => self.unread.reserve(BUFFER_BYTES / 2),
            }
            if self.stream.read_buf(&mut self.unread).await? == 0 {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
    }
}

impl Pool {
    pub(super) fn new(address: Uri, connector: HttpConnector) -> Arc<Self> {
        Arc::new(Self { address, connector, idle: Mutex::default() })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Box<Connection>, Instant)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn close_idle(&self) {
        self.idle().retain(|(_, since)| since.elapsed() < POOL_IDLE_TIMEOUT);
    }

    /// One that has sent more than its reply is closed, since the next caller would get that.
    pub(super) fn give_back(&self, connection: Box<Connection>) {
        if connection.unread.is_empty() {
            self.idle().push((connection, Instant::now()));
        }
    }

    /// Passes over those that the backend has closed or written to. That takes no system call for the others.
    fn take_idle(&self) -> Option<Box<Connection>> {
        let is_quiet =
            |own: &Connection| own.stream.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        std::iter::from_fn(|| self.idle().pop())
            .map(|(connection, _)| connection)
            .find(|connection| is_quiet(connection))
    }

    async fn connect(&self) -> io::Result<Box<Connection>> {
        let stream = self.connector.clone().oneshot(self.address.clone()).await.map_err(io::Error::other)?.into_inner();
        Ok(Box::new(Connection { stream, unread: BytesMut::with_capacity(BUFFER_BYTES), head: Vec::new() }))
    }

    /// The request is written once, whatever happens.
    pub(super) async fn exchange<B>(self: Arc<Self>, request: &Request<B>) -> io::Result<Response<ReplyBody>> {
        let mut connection = match self.take_idle() {
            Some(connection) => connection,
            None => Box::pin(self.connect()).await?,
        };
        connection.send(request).await?;
        let (mut reply, is_http11) = connection.read_head().await?;
        let framing = framing(request.method(), &mut reply)?;
        let stays_open = is_http11 && !items(reply.headers(), CONNECTION).any(|own| own.eq_ignore_ascii_case(b"close"));
        headers::remove_hop_by_hop(reply.headers_mut());
        Ok(reply.map(|()| ReplyBody::read(connection, framing, stays_open.then_some(self))))
    }
}
