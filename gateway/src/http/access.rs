//! Decides whether a request may reach the endpoint at all.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, Uri};
use subtle::ConstantTimeEq;

use super::reply::Refusal;

pub struct Access {
    /// None with `--no-auth`.
    pub token: Option<String>,
    pub on_loopback: bool,
    pub allowed_hosts: Vec<String>,
    pub allowed_origins: Vec<String>,
}

fn ip_address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || ip_address(host).is_some_and(|address| address.is_loopback())
}

impl Access {
    pub(super) fn check(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        if !text(HOST).is_some_and(|host| self.allows_host(host)) {
            let why =
                "This Host is not allowed. Use localhost, or add the name to `allowed_hosts` in the config.";
            return Err(Refusal::new(StatusCode::FORBIDDEN, why));
        }
        if !text(ORIGIN).is_none_or(|origin| self.allows_origin(origin)) {
            let why =
                "This Origin is not allowed. If it is yours, add it to `allowed_origins` in the config.";
            return Err(Refusal::new(StatusCode::FORBIDDEN, why));
        }
        let Some(token) = &self.token else { return Ok(()) };
        let credentials = text(AUTHORIZATION).and_then(|value| value.split_once(' '));
        let given = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        if given.is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(token.as_bytes()).into()) {
            return Ok(());
        }
        let why = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`, as regate printed when it started.";
        Err(Refusal::new(StatusCode::UNAUTHORIZED, why))
    }

    /// DNS rebinding needs a name, so addresses are safe. The port is not compared: containers and
    /// tunnels change it.
    fn allows_host(&self, host: &str) -> bool {
        let Ok(authority) = host.parse::<Authority>() else { return false };
        let name = authority.host();
        let listed =
            |allowed: &String| allowed.eq_ignore_ascii_case(name) || allowed.eq_ignore_ascii_case(host);
        !host.contains('@')
            && (is_loopback(name)
                || (!self.on_loopback && ip_address(name).is_some())
                || self.allowed_hosts.iter().any(listed))
    }

    fn allows_origin(&self, origin: &str) -> bool {
        let is_local = |uri: Uri| {
            matches!(uri.scheme_str(), Some("http" | "https")) && uri.host().is_some_and(is_loopback)
        };
        origin.parse().is_ok_and(is_local)
            || self
                .allowed_origins
                .iter()
                .any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use regate_testkit::damage::{self, seeded};

    use super::*;

    #[test]
    fn off_loopback_addresses_are_hosts_but_not_origins() {
        let access =
            Access { token: None, on_loopback: false, allowed_hosts: vec![], allowed_origins: vec![] };
        assert!(access.allows_host("192.0.2.7:3100") && access.allows_host("[2001:db8::1]:3100"));
        assert!(!access.allows_host("lab.example:3100"));
        assert!(!access.allows_origin("http://192.0.2.7:3100"));
    }

    #[test]
    fn damaged_hosts_and_origins_pass_only_if_they_still_name_this_machine() {
        let access =
            Access { token: None, on_loopback: true, allowed_hosts: vec![], allowed_origins: vec![] };
        let samples = ["localhost:3100", "127.0.0.1.lab.example", "[::1]:80", "localhost:1@lab.example/#?"];
        proptest!(seeded(1000), |(host in damage::text(&samples))| {
            let origin = format!("http://{host}");
            // As a browser reads it.
            let named = reqwest::Url::parse(&origin).ok().and_then(|url| url.host_str().map(is_loopback));
            prop_assert!(named != Some(false) || !(access.allows_host(&host) || access.allows_origin(&origin)));
        });
    }
}
