//! The body of a backend's reply, passed on as it arrives.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use httparse::Status;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio_util::io::poll_read_buf;

use super::direct::{Connection, MAX_HEAD_BYTES, MAX_HEADERS, Pool, malformed, to_map};

const READ_BYTES: usize = 32 << 10;

/// What comes next on the connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// So many more bytes. With 0, the body has ended.
    Length(u64),
    UntilClosed,
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
}

pub(crate) enum ReplyBody {
    /// From the general client.
    Any(Incoming),
    Direct(Reader),
}

pub(crate) struct Reader {
    /// `None` once the body has ended.
    connection: Option<Box<Connection>>,
    next: Framing,
    /// Where the connection goes then, if it stays open.
    pool: Option<Arc<Pool>>,
}

impl ReplyBody {
    pub(super) fn read(connection: Box<Connection>, next: Framing, pool: Option<Arc<Pool>>) -> Self {
        let mut reader = Reader { connection: Some(connection), next, pool };
        reader.release_if_ended();
        Self::Direct(reader)
    }
}

/// Uses what has been read. Returns what comes after it and any frame, or `None` if more must be read first.
fn step(connection: &mut Connection, next: Framing) -> io::Result<Option<(Framing, Option<Frame<Bytes>>)>> {
    let unread = &mut connection.unread;
    if unread.is_empty() {
        return Ok(None);
    }
    let mut data = |most: u64| unread.split_to(unread.len().min(most.try_into().unwrap_or(usize::MAX))).freeze();
    Ok(match next {
        Framing::UntilClosed => Some((next, Some(Frame::data(data(u64::MAX))))),
        Framing::Length(left) | Framing::Chunk(left) => {
            let data = data(left);
            let after = match (next, left - data.len() as u64) {
                (Framing::Length(_), left) => Framing::Length(left),
                (_, 0) => Framing::ChunkEnd,
                (_, left) => Framing::Chunk(left),
            };
            Some((after, Some(Frame::data(data))))
        }
        Framing::ChunkEnd if unread[..] == *b"\r" => None,
        Framing::ChunkEnd if unread.starts_with(b"\r\n") => {
            unread.advance(2);
            Some((Framing::ChunkSize, None))
        }
        Framing::ChunkEnd => return Err(malformed("a chunk is longer than it says")),
        Framing::ChunkSize if !unread[0].is_ascii_hexdigit() => return Err(malformed("a chunk has no size")),
        Framing::ChunkSize => match httparse::parse_chunk_size(unread).map_err(malformed)? {
            Status::Partial => None,
            Status::Complete((length, size)) => {
                unread.advance(length);
                Some((if size == 0 { Framing::Trailers } else { Framing::Chunk(size) }, None))
            }
        },
        Framing::Trailers => {
            match httparse::parse_headers(unread, &mut [httparse::EMPTY_HEADER; MAX_HEADERS]).map_err(malformed)? {
                Status::Partial => None,
                Status::Complete((length, fields)) => {
                    let trailers = to_map(fields, unread, &Bytes::copy_from_slice(&unread[..length]))?;
                    unread.advance(length);
                    Some((Framing::Length(0), (!trailers.is_empty()).then(|| Frame::trailers(trailers))))
                }
            }
        }
    })
}

impl Reader {
    fn release_if_ended(&mut self) {
        if self.next == Framing::Length(0)
            && let Some((connection, pool)) = self.connection.take().zip(self.pool.take())
        {
            pool.give_back(connection);
        }
    }

    fn poll_frame(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Option<Frame<Bytes>>>> {
        while let Some(connection) = &mut self.connection {
            if let Some((next, frame)) = step(connection, self.next)? {
                self.next = next;
                self.release_if_ended();
                match frame {
                    Some(frame) => return Poll::Ready(Ok(Some(frame))),
                    None => continue,
                }
            }
            if connection.unread.len() > MAX_HEAD_BYTES {
                return Poll::Ready(Err(malformed("a chunk's size or the trailers are too long")));
            }
            connection.unread.reserve(READ_BYTES);
            match ready!(poll_read_buf(Pin::new(&mut connection.stream), context, &mut connection.unread))? {
                0 if self.next == Framing::UntilClosed => self.connection = None,
                0 => return Poll::Ready(Err(ErrorKind::UnexpectedEof.into())),
                _ => {}
            }
        }
        Poll::Ready(Ok(None))
    }
}

impl Body for ReplyBody {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        match &mut *self {
            Self::Any(body) => Pin::new(body).poll_frame(context).map_err(io::Error::other),
            Self::Direct(reader) => reader.poll_frame(context).map(Result::transpose),
        }
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Any(body) => body.is_end_stream(),
            Self::Direct(reader) => reader.connection.is_none(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Any(body) => body.size_hint(),
            Self::Direct(Reader { next: Framing::Length(left), .. }) => SizeHint::with_exact(*left),
            Self::Direct(_) => SizeHint::default(),
        }
    }
}
