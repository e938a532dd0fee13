use std::time::Duration;

use super::*;

/// The hosts with their logins, then the database.
fn summary(url: &str) -> String {
    let config = Config::parse(url).unwrap_or_else(|error| panic!("{url}: {error}"));
    let host = |(address, login): &(Address, Login)| {
        let (username, password) = (login.username.as_deref(), login.password.as_deref());
        format!("{}|{}|{address}", username.unwrap_or(""), password.unwrap_or(""))
    };
    format!("{} {}", config.hosts.iter().map(host).collect::<Vec<_>>().join(" "), config.db)
}

#[test]
fn urls_work_as_people_type_them() {
    for (url, expected) in [
        ("localhost", "||localhost:6379 0"),
        (" Redis:6380\n", "||redis:6380 0"),
        ("VALKEY://Host/", "||host:6379 0"),
        ("redis://[::1]:7000/2/", "||[::1]:7000 2"),
        ("redis://secret@h?", "|secret|h:6379 0"),
        ("redis://u:p@s/s,w#?:%zz%40@h", "u|p@s/s,w#?:%zz@|h:6379 0"),
        ("redis://h?Password=a@b+c&DB=3", "|a@b+c|h:6379 3"),
        ("/run/redis.sock", "||/run/redis.sock 0"),
        ("unix:/run/a@b.sock", "||/run/a@b.sock 0"),
        ("unix://u:p@/run/r.sock?db=1", "u|p|/run/r.sock 1"),
        ("redis+sentinel://:p@a, b:1/main/4", "|p|a:26379 |p|b:1 4"),
        ("redis+cluster://:p,q@a , [::1]/", "|p,q|a:6379 |p,q|[::1]:6379 0"),
        ("redis+quorum://:p,q@a,b,c", "|p,q|a:6379 |p,q|b:6379 |p,q|c:6379 0"),
        ("redis+quorum://a:1,:p@b,c", "||a:1 |p|b:6379 ||c:6379 0"),
        ("redis+quorum://a,:p@b,c?password=q", "|q|a:6379 |p|b:6379 |q|c:6379 0"),
        ("redis-cluster://a", "||a:6379 0"),
        ("redis+unix:///r.sock", "||/r.sock 0"),
        ("redis+quorum://:p/1@a, u:q@b, c/1", "|p/1|a:6379 u|q|b:6379 ||c:6379 1"),
    ] {
        assert_eq!(summary(url), expected, "{url}");
    }
    let config =
        Config::parse("rediss://h?timeout=1.5S&restart-guard=1M&replicas=2&prefix=%00:").unwrap();
    assert_eq!(config.settings.timeout, Duration::from_millis(1500));
    assert_eq!(config.settings.restart_guard, Some(Duration::from_secs(60)));
    assert_eq!((config.settings.replicas, &config.settings.prefix[..]), (2, &b"\0:"[..]));
    assert!(config.tls.is_some());
}

#[test]
fn the_documented_urls_parse() {
    let docs = include_str!("../../../docs/configuration.md");
    let table = docs.split("\n\n").find(|block| block.starts_with("| Deployment")).unwrap();
    let urls: Vec<_> = table.split('`').skip(1).step_by(2).map(summary).collect();
    assert_eq!(urls.len(), 8);

    let rows = include_str!("../../../docs/services.md").lines();
    let urls = rows.filter_map(|row| row.split('|').nth(2)?.split('`').nth(1));
    assert!(urls.map(summary).count() > 10);
}

/// All that a foreign string can say.
fn meaning(url: &str) -> String {
    let summary = summary(url);
    let Config { tls, settings, .. } = Config::parse(url).unwrap();
    let tls = tls.map(|tls| (tls.insecure, tls.ca, tls.cert, tls.key, tls.server_name));
    format!("{summary} {tls:?} {:?}", settings.timeout)
}

#[test]
fn strings_for_other_libraries_mean_what_they_mean_there() {
    for (pasted, ours) in [
        ("tcp://h:6379", "redis://h"),
        ("tls://h:6380", "rediss://h:6380"),
        ("SSL://h:6380", "rediss://h:6380"),
        ("tcp://h?database=1&auth=p", "redis://:p@h/1"),
        ("redis://h?dbindex=2&user=u&pass=p", "redis://u:p@h/2"),
        ("redis://h?ssl=True", "rediss://h"),
        ("redis://h?ssl=false", "redis://h"),
        ("redis+socket:///r.sock", "unix:///r.sock"),
        ("\"redis://:p@h\"", "redis://:p@h"),
        ("'rediss://h'\n", "rediss://h"),
        ("rediss://h?ssl_cert_reqs=CERT_NONE", "rediss://h?tls_insecure=true"),
        ("rediss://h?skip_verify=true", "rediss://h?tls_insecure=1"),
        ("rediss://h?ssl_cert_reqs=required&ssl_ca_certs=/a", "rediss://h?tls_ca=/a"),
        ("rediss://h?ssl_certfile=/a&ssl_keyfile=/b", "rediss://h?tls_cert=/a&tls_key=/b"),
        ("h:6380,password=abc=,ssl=True,abortConnect=False", "rediss://:abc=@h:6380"),
        ("h, ssl=true, Password=a+/@?b=%41&=,", "rediss://:a+/%40%3Fb=%2541&=@h:6380"),
        ("h:1,password=p,abortConnect=False?mixed=true", "redis://:p@h:1?mixed=true"),
        ("h:1,password=p,prefix=a:,?mixed=true&db=1", "redis://:p@h:1/1?prefix=a:&mixed=true"),
        ("rediss://h:1,password=abc=", "rediss://:abc=@h:1"),
        ("[::1],ssl=False,user=u,password=p,defaultDatabase=3", "redis://u:p@[::1]/3"),
        ("h:1,syncTimeout=900,connectTimeout=5000", "redis://h:1?timeout=5s"),
        ("10.0.0.1:1,sslHost=a.test,ssl=true", "rediss://10.0.0.1:1?tls_server_name=a.test"),
    ] {
        assert_eq!(meaning(pasted), meaning(ours), "{pasted}");
    }
    assert!(meaning("rediss://h?tls_insecure=true").contains("Some((true"));
}

#[test]
fn a_string_that_cannot_be_carried_over_is_refused_with_our_spelling_and_no_password() {
    for (pasted, ours) in [
        ("redis:?host[a]&host[b]", "redis+cluster://a,b"),
        ("redis:zqx@?host[a:1]&host[b:2]&redis_cluster=1", "redis+cluster://:PASSWORD@a:1,b:2"),
        ("rediss:?host[a]&redis_sentinel=m&dbindex=2", "rediss+sentinel://a/m?db=2"),
        (
            "redis://u:zqx@a:1/3?redis_sentinel=m",
            "redis+sentinel://:PASSWORD@a:1/m?username=USER&db=3",
        ),
        ("redis:?host[a]=2&auth=zqx@zqx", "redis://:PASSWORD@a"),
        ("a:1,b:2,password=zqx,ssl=true", "rediss+cluster://:PASSWORD@a:1,b:2"),
        ("a,serviceName=m,password=zqx", "redis+sentinel://:PASSWORD@a/m"),
        ("h:1,password=zqx,zqx,zqx=zqx", "redis://:PASSWORD@h:1"),
    ] {
        let error = Config::parse(pasted).err().expect(pasted).to_string();
        assert_eq!(error.split(", or ").next().unwrap().rsplit(' ').next(), Some(ours), "{error}");
        assert!(!error.contains("zqx"), "{error}");
        summary(ours);
    }
}

#[test]
fn bad_urls_are_explained() {
    for (url, cause) in [
        ("", "empty"),
        ("http://h", "unknown scheme"),
        ("redis://", "host 1"),
        ("redis://h:0", "1 to 65535"),
        ("redis://h:65536", "1 to 65535"),
        ("redis://::1", "IPv6"),
        ("redis://h/x", "database"),
        ("redis://h/1/2", "path goes on"),
        ("redis://a,b", "several hosts"),
        ("redis://h?timout=1s", "\"timout\""),
        ("redis://h?timeout=5", "with a unit"),
        ("redis://h?timeout=1s&timeout=2s", "twice"),
        ("redis://h/0?db=2", "db is given twice"),
        ("redis://:a@h?password=b", "password is given twice"),
        ("unix://u:p@/r.sock?username=v", "username is given twice"),
        ("redis://h?tls_ca=/ca.pem", "rediss"),
        ("redis://h?tls_insecure=true", "rediss"),
        ("rediss://h?tls_insecure=maybe", "true or false"),
        ("rediss://h?tls_insecure=true&tls_ca=/ca.pem", "keep one"),
        ("rediss://h?ssl=false", "contradicts"),
        ("unix:///r.sock?ssl=true", "contradicts"),
        ("redis://h/1?database=2", "db is given twice"),
        ("h:1,ssl=maybe", "true or false"),
        ("redis-cli --tls -u redis://default:p@h:6379", "before the scheme"),
        ("REDIS_URL=rediss://:p@h", "before the scheme"),
        ("redis://h?sentinel_password=x", "redis+sentinel"),
        ("redis://:a?b=c@h", "%3F"),
        ("redis://h?password=a&b", "%26"),
        ("unix:///r.sock&password=x", "follow a ?"),
        ("unix://relative", "absolute"),
        ("redis+sentinel://a,b", "master's name"),
        ("redis+quorum://a,b", "3 to 32"),
        ("redis+quorum://a,b,A:6379", "same server"),
    ] {
        let error = Config::parse(url).err().unwrap_or_else(|| panic!("{url} was accepted"));
        assert!(error.to_string().contains(cause), "{url}: {error}");
    }
}

/// Seeded, so that a failure repeats.
fn soup(seed: &mut u64, pieces: &[&str]) -> String {
    let mut next = || {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (*seed >> 33) as usize
    };
    (0..next() % 8).map(|_| pieces[next() % pieces.len()]).collect()
}

const SCHEMES: [&str; 6] =
    ["", "redis://", "rediss+cluster://", "redis+sentinel://", "redis+quorum://", "unix://"];
const PIECES: [&str; 20] = [
    "@",
    ":",
    "/",
    "?",
    ",",
    "&",
    "=",
    "%",
    "%ff",
    "#",
    "[",
    "]",
    " ",
    "é",
    "\0",
    "1",
    "::1",
    "db=",
    "password=",
    "zqx",
];

#[test]
fn no_input_panics() {
    let mut seed = 1;
    let accepted = (0..60_000).filter(|round| {
        let url =
            [SCHEMES[round % 6], &soup(&mut seed, &PIECES), &soup(&mut seed, &PIECES)].concat();
        Config::parse(&url).is_ok()
    });
    assert!((100..50_000).contains(&accepted.count()), "the inputs reach both outcomes");
}

#[test]
fn a_password_survives_encoding_and_never_reaches_an_error_without_it() {
    let mut seed = 2;
    for round in 0..20_000 {
        let password = format!("zqx{}zqx", soup(&mut seed, &PIECES));
        let (scheme, hosts) = (SCHEMES[round % 5], ["h", "h", "a,b", "a,b/m", "a,b,c"][round % 5]);
        let encoded =
            percent_encoding::utf8_percent_encode(&password, percent_encoding::NON_ALPHANUMERIC);
        let config = Config::parse(&format!("{scheme}u:{encoded}@{hosts}")).unwrap();
        assert!(config.hosts.iter().all(|(_, login)| login.password.as_ref() == Some(&password)));

        if scheme.contains("quorum") && password.contains('@') && password.contains(',') {
            continue; // That spells a list of hosts with logins of their own.
        }
        for url in [
            format!("{scheme}u:{password}@{hosts}"),
            format!("{scheme}{hosts}?password={password}"),
            format!("{scheme}{hosts}?auth={password}"),
            format!("{hosts},password={password}"),
            format!("redis:{password}@?host[a]&host[b]"),
        ] {
            // Connection errors show the addresses.
            let shown = match Config::parse(&url) {
                Ok(config) => config.hosts.iter().map(|(address, _)| address.to_string()).collect(),
                Err(error) => error.to_string(),
            };
            assert!(!shown.contains("zqx"), "{url}: {shown}");
        }
    }
}

#[test]
fn an_option_that_is_joined_wrongly_is_explained_and_never_becomes_a_prefix() {
    for url in [
        "redis://h:1&release=background",
        "redis://h:1/0&release=background",
        "redis://h?timeout=1s?release=background",
        "redis://h?prefix=a:?release=background",
        "redis://h?prefix=a:,Release=background",
        "redis://h?prefix=a:;release=background",
    ] {
        let error = Config::parse(url).err().expect(url).to_string();
        assert!(error.contains("each later one an &"), "{url}: {error}");
    }
    let escaped = Config::parse("redis://h?prefix=a%3Frelease=1&release=background").unwrap();
    assert_eq!(escaped.settings.prefix, b"a?release=1");
    assert!(escaped.settings.background_release);
}
