//! Several gateways on one real Redis.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::{StreamExt, stream};
use sluza_gateway::trial::Authority;
use sluza_limiter::RedisStore;

use crate::redis_server::{Redis, free_port};
use crate::rig::{Backend, CUSTOMER, OTHER_CUSTOMER, Rig, SIGNER, count, eventually};

fn signal(redis: &Redis, name: &str) {
    assert!(
        Command::new("sh").args(["-c", &format!("kill -{name} {}", redis.process.id())]).status().unwrap().success()
    );
}

fn ask(redis: &Redis, command: &str) -> String {
    let output = Command::new("redis-cli").args(["-p", &redis.port.to_string()]).args(command.split(' ')).output();
    String::from_utf8(output.unwrap().stdout).unwrap()
}

/// How many of these calls pass.
async fn admitted(nodes: &[Rig], calls: usize) -> usize {
    let replies = stream::iter(0..calls).map(|serial| nodes[serial % nodes.len()].get_for(CUSTOMER, "/"));
    count(&replies.buffer_unordered(8).collect::<Vec<_>>().await, "200")
}

async fn wait_until_all_use_redis(nodes: &[Rig]) {
    for node in nodes {
        let failures = async || {
            node.metrics().await.lines().find(|line| line.starts_with("sluza_gateway_redis_f")).map(str::to_owned)
        };
        let uses_redis = async || {
            let before = failures().await;
            node.get_for(OTHER_CUSTOMER, "/?status=403").await;
            failures().await == before
        };
        eventually("Redis is used again", uses_redis).await;
    }
}

async fn nodes<const N: usize>(redis: &Redis, settings: [&str; N]) -> Vec<Rig> {
    nodes_at(&redis.url(), settings).await
}

async fn nodes_at<const N: usize>(url: &str, settings: [&str; N]) -> Vec<Rig> {
    let (authority, backend) = (Authority::start(&[&SIGNER]).await.unwrap(), Backend::start().await);
    let node =
        async |more| Rig::beside(authority.clone(), backend.clone(), &format!("redis_url = '{url}'\n{more}")).await;
    stream::iter(settings).then(node).collect().await
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn redis_passes_the_limiters_suite() {
    let (redis, serial) = (Redis::start(free_port()), AtomicUsize::new(0));
    let prefix = || format!("{}:", serial.fetch_add(1, Ordering::Relaxed));
    sluza_limiter::suite::run(async |clock| RedisStore::new(&redis.url(), &prefix()).unwrap().with_clock(clock)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn two_nodes_admit_exactly_500_together() {
    let redis = Redis::start(free_port());
    let nodes = nodes(&redis, ["redis_timeout = 20"; 2]).await;
    assert_eq!(nodes[0].get_for(CUSTOMER, "/?status=401").await, "401 500/500");
    let replies: Vec<String> = stream::iter(0..700)
        .map(|serial| nodes[serial % 2].get_for(CUSTOMER, "/"))
        .buffer_unordered(64)
        .collect()
        .await;
    assert_eq!((count(&replies, "200"), count(&replies, "429"), nodes[0].backend.calls()), (500, 200, 501));

    let lifetime = ask(&redis, &format!("ttl sluza:log:customer:{CUSTOMER}"));
    assert!((1..=60).contains(&lifetime.trim().parse::<i32>().unwrap()));
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn when_redis_stalls_or_dies_the_configured_choice_applies_until_it_is_back() {
    for stop in ["STOP", "KILL"] {
        let mut redis = Redis::start(free_port());
        let choices = ["local", "allow", "refuse"].map(|choice| {
            format!("redis_timeout = 1\non_redis_failure = '{choice}'\n[named_values]\ncustomer-calls = 3")
        });
        let nodes = nodes(&redis, choices.each_ref().map(String::as_str)).await;
        for (node, expected) in nodes.iter().zip(["200 2/3", "200 1/3", "200 0/3"]) {
            assert_eq!(node.get_for(CUSTOMER, "/").await, expected);
        }

        signal(&redis, stop);
        for (node, expected) in
            nodes.iter().zip([["200 1/3", "200 0/3", "429 0/3"], ["200 1/3", "200 0/3", "200 0/3"], ["503 0/3"; 3]])
        {
            assert_eq!(
                stream::iter(0..3).then(|_| node.get_for(CUSTOMER, "/")).collect::<Vec<_>>().await,
                expected,
                "{stop}"
            );
        }

        if stop == "STOP" {
            signal(&redis, "CONT");
        } else {
            redis = Redis::start(redis.port);
        }
        eventually("Redis is used again", async || nodes[2].get("/").await.starts_with("200")).await;
        assert_eq!(nodes[0].get_for(CUSTOMER, "/").await, "429 0/3", "what was admitted meanwhile still counts");
        drop(redis);
    }
}

const FIFTY: &str = "redis_timeout = 2\n[named_values]\ncustomer-calls = 50\ncustomer-period = 600";

async fn loses_no_count(program: &str) {
    for fault in ["restart", "flush", "freeze", "password"] {
        let mut redis = Redis::with(program, free_port(), "save ''", &[]);
        let nodes = nodes(&redis, [FIFTY; 2]).await;
        assert_eq!(admitted(&nodes, 20).await, 20);
        match fault {
            "restart" => signal(&redis, "KILL"),
            "freeze" => signal(&redis, "STOP"),
            "password" => drop(
                Command::new("sh")
                    .args([
                        "-c",
                        &format!(
                            "printf 'config set requirepass a\\nclient kill type normal\\n' | redis-cli -p {}",
                            redis.port
                        ),
                    ])
                    .output(),
            ),
            _ => {}
        }
        assert_eq!(admitted(&nodes, 10).await, 10, "{fault}");
        assert_eq!(nodes[0].get_for(CUSTOMER, "/?status=401").await[..3], *"401");
        match fault {
            "restart" => redis = Redis::with(program, redis.port, "save ''", &[]),
            "freeze" => signal(&redis, "CONT"),
            "password" => drop(ask(&redis, "-a a acl setuser default nopass")),
            _ => {
                ask(&redis, "flushall");
                eventually("it is noticed", async || {
                    ask(&redis, &format!("zcard sluza:log:customer:{CUSTOMER}")).trim() == "30"
                })
                .await;
            }
        }
        wait_until_all_use_redis(&nodes).await;
        assert_eq!(admitted(&nodes, 80).await, 20, "{fault}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn the_nodes_put_back_what_redis_has_lost_or_missed() {
    loses_no_count("redis-server").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Valkey as SLUZA_VALKEY"]
async fn valkey_works_as_redis_does() {
    let (program, serial) = (std::env::var("SLUZA_VALKEY").unwrap(), AtomicUsize::new(0));
    let valkey = Redis::with(&program, free_port(), "save ''", &[]);
    let prefix = || format!("{}:", serial.fetch_add(1, Ordering::Relaxed));
    sluza_limiter::suite::run(async |clock| RedisStore::new(&valkey.url(), &prefix()).unwrap().with_clock(clock)).await;
    loses_no_count(&program).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn a_new_primary_is_found_in_a_list_or_through_a_sentinel() {
    for has_sentinel in [false, true] {
        let first = Redis::with("redis-server", free_port(), "save ''\nrepl-diskless-sync-delay 0", &[]);
        let second =
            Redis::with("redis-server", free_port(), &format!("save ''\nreplicaof 127.0.0.1 {}", first.port), &[]);
        eventually("it replicates", async || ask(&second, "role").contains("connected")).await;
        let watching =
            format!("sentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 1000", first.port);
        let sentinel = has_sentinel.then(|| Redis::with("redis-server", free_port(), &watching, &["--sentinel"]));
        let url = match &sentinel {
            Some(sentinel) => format!("redis+sentinel://127.0.0.1:{},127.0.0.1:{}/main", free_port(), sentinel.port),
            None => format!("{},127.0.0.1:{}", second.url(), first.port),
        };
        let nodes = nodes_at(&url, [&*format!("on_redis_failure = 'refuse'\n{FIFTY}"); 2]).await;
        assert_eq!(admitted(&nodes, 30).await, 30);
        if let Some(sentinel) = &sentinel {
            eventually("the replica is known", async || ask(sentinel, "sentinel replicas main").contains("ok")).await;
            signal(&first, "STOP");
        } else {
            ask(&second, "replicaof no one");
            ask(&first, &format!("replicaof 127.0.0.1 {}", second.port));
        }
        eventually("the other is the primary", async || ask(&second, "role").starts_with("master")).await;
        wait_until_all_use_redis(&nodes).await;
        assert_eq!(admitted(&nodes, 80).await, 20);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs redis-server"]
async fn a_cluster_counts_exactly() {
    let ports = [(); 3].map(|()| [free_port(), free_port()]);
    let start = |[own, bus]: [u16; 2]| {
        // Without HELLO, as before version 6.2.
        let settings = format!("save ''\ncluster-enabled yes\ncluster-port {bus}\nrename-command HELLO ''");
        Redis::with("redis-server", own, &settings, &[])
    };
    let shards = ports.map(start);
    for (shard, slots) in shards.iter().zip(["0 5000", "5001 10000", "10001 16383"]) {
        ask(shard, &format!("cluster addslotsrange {slots}"));
        ask(shard, &format!("cluster meet 127.0.0.1 {} {}", ports[0][0], ports[0][1]));
    }
    eventually("it is formed", async || shards.iter().all(|own| ask(own, "cluster info").contains("state:ok"))).await;
    let own_limit =
        "[[routes]]\npath = '/'\nlimit_by = 'auto'\nlimits = [{ calls = 999, period = 60, by = 'address' }]";
    let nodes = nodes(&shards[1], [&*format!("on_redis_failure = 'refuse'\n{FIFTY}\n{own_limit}"); 2]).await;
    assert_eq!(admitted(&nodes, 80).await, 50);
    for serial in 0..30 {
        assert_eq!(nodes[0].get_for(&format!("{}{serial:02}", &CUSTOMER[..34]), "/").await, "200 49/50");
    }
    assert!(shards.iter().all(|shard| ask(shard, "dbsize").trim() != "0"));
}
