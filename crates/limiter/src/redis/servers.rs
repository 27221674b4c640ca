//! Finding the Redis that takes writes: one server, the primary among several, a sentinel's primary, or a cluster.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::select_ok;
use redis::aio::MultiplexedConnection;
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::{
    AsyncConnectionConfig, Client, ConnectionInfo, ErrorKind, FromRedisValue, IntoConnectionInfo, RedisError,
    RedisResult, Value,
};
use tokio::time::timeout;

/// An attempt outlives the call that began it, so this may be longer than any caller waits.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

pub(super) struct Servers {
    hosts: Vec<ConnectionInfo>,
    /// Set if the hosts are sentinels.
    primary: Option<Primary>,
}

struct Primary {
    name: String,
    /// What stands before and after its address in its URL.
    around_address: (String, String),
}

fn wrong(what: &'static str) -> RedisError {
    (ErrorKind::InvalidClientConfig, what).into()
}

async fn open(host: ConnectionInfo) -> RedisResult<MultiplexedConnection> {
    let config = AsyncConnectionConfig::new().set_connection_timeout(None).set_response_timeout(None);
    Client::open(host)?.get_multiplexed_async_connection_with_config(&config).await
}

/// Every user may send HELLO. A Redis before 6.2 is asked for INFO, and one that refuses both is taken for a plain one.
async fn describe(connection: &mut MultiplexedConnection) -> RedisResult<HashMap<String, String>> {
    match redis::cmd("HELLO").query_async::<HashMap<String, Value>>(connection).await {
        Err(error) if !error.is_io_error() => {}
        hello => {
            let word = |(name, value): (String, Value)| Some((name, String::from_redis_value(value).ok()?));
            return Ok(hello?.into_iter().filter_map(word).collect());
        }
    }
    let info: String = match redis::cmd("INFO").query_async(connection).await {
        Err(error) if !error.is_io_error() => String::new(),
        info => info?,
    };
    let fields = info.lines().filter_map(|line| line.trim_start_matches("redis_").split_once(':'));
    Ok(fields.map(|(name, value)| (name.into(), value.into())).collect())
}

async fn open_writable(host: ConnectionInfo) -> RedisResult<Connection> {
    let mut connection = open(host.clone()).await?;
    let described = describe(&mut connection).await?;
    let word = |name: &str| described.get(name).map(String::as_str);
    match (word("mode"), word("role")) {
        (Some("sentinel"), _) => Err(wrong("this is a sentinel; write redis+sentinel://HOST:PORT/PRIMARY")),
        (Some("cluster"), _) => {
            let cluster = ClusterClient::builder([host]).retries(2).min_retry_wait(1).max_retry_wait(20).build()?;
            cluster.get_async_connection().await.map(Connection::Cluster)
        }
        (_, Some("replica" | "slave")) => Err((ErrorKind::Client, "this server is a replica").into()),
        _ => Ok(Connection::Single(connection)),
    }
}

impl Servers {
    pub(super) fn parse(url: &str) -> RedisResult<Self> {
        let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains("unix")) else {
            return Ok(Self { hosts: vec![url.into_connection_info()?], primary: None });
        };
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |place| place + 1));
        let each = |url: &dyn Fn(&str) -> String| -> RedisResult<Vec<ConnectionInfo>> {
            hosts.split(',').map(|host| url(host).into_connection_info()).collect()
        };
        let Some(scheme) = scheme.strip_suffix("+sentinel") else {
            return Ok(Self { hosts: each(&|host| format!("{scheme}://{user}{host}{tail}"))?, primary: None });
        };
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let path = path.trim_start_matches('/');
        let (name, database) = path.split_once('/').unwrap_or((path, ""));
        let own_user = match query.strip_prefix("sentinel_password=") {
            Some(password) => format!(":{password}@"),
            None if query.is_empty() && !name.is_empty() => String::new(),
            None => return Err(wrong("write redis+sentinel://HOST:PORT,HOST:PORT/PRIMARY[?sentinel_password=…]")),
        };
        let primary =
            Primary { name: name.into(), around_address: (format!("{scheme}://{user}"), format!("/{database}")) };
        Ok(Self { hosts: each(&|host| format!("{scheme}://{own_user}{host}"))?, primary: Some(primary) })
    }

    async fn connect_through(&self, host: ConnectionInfo) -> RedisResult<Connection> {
        let Some(Primary { name, around_address: (start, end) }) = &self.primary else {
            return open_writable(host).await;
        };
        let mut question = redis::cmd("SENTINEL");
        question.arg("get-master-addr-by-name").arg(name);
        let address: Option<(String, u16)> = question.query_async(&mut open(host).await?).await?;
        let (host, port) = address.ok_or_else(|| wrong("the sentinel knows no primary of this name"))?;
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        open_writable(format!("{start}{host}:{port}{end}").into_connection_info()?).await
    }

    /// All hosts are tried at once, so that a silent one delays nothing.
    pub(super) async fn connect(&self) -> RedisResult<Connection> {
        let first = select_ok(self.hosts.iter().map(|host| Box::pin(self.connect_through(host.clone()))));
        let connected = timeout(CONNECT_TIMEOUT, first).await.map_err(std::io::Error::from)?;
        connected.map(|(connection, _)| connection)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_may_name_several_hosts_and_a_sentinels_primary() {
        let hosts = |url: &str| {
            let describe = |host: &ConnectionInfo| format!("{} {:?}", host.addr(), host.redis_settings().password());
            Servers::parse(url).ok().map(|servers| Vec::from_iter(servers.hosts.iter().map(describe)).join(", "))
        };
        assert_eq!(hosts("redis://:a,b@one,two:7/3").unwrap(), r#"one:6379 Some("a,b"), two:7 Some("a,b")"#);
        assert_eq!(hosts("redis+sentinel://:own@one:1,two:2/main/3").unwrap(), "one:1 None, two:2 None");
        assert_eq!(hosts("redis+sentinel://one:1/main?sentinel_password=p%40").unwrap(), r#"one:1 Some("p@")"#);
        assert_eq!(["redis+sentinel://one:1", "http://one", "one"].map(hosts), [None, None, None]);
    }
}
