//! The address classes, as a pure function.

use std::net::{Ipv4Addr, Ipv6Addr};

use proptest::prelude::*;
use tc_config::settings::web::{Web, address::class};

use crate::support::seeded;

#[test]
fn each_block_ends_where_its_standard_says() {
    for (expected, addresses) in [
        (Some("loopback"), "127.0.0.0 127.255.255.255 ::1"),
        (
            Some("private"),
            "10.0.0.0 172.16.0.0 172.31.255.255 192.168.0.1 100.64.0.0 100.127.255.255 fc00:: fdff::1",
        ),
        (Some("link-local"), "169.254.0.0 169.254.255.255 fe80::1 febf::1"),
        (Some("multicast"), "224.0.0.0 239.255.255.255 ff02::1"),
        (
            Some("reserved"),
            "0.0.0.0 0.1.2.3 192.0.2.1 198.19.0.1 255.255.255.255 :: ::7f00:1 fec0::1 2001::1 2001:db8::1",
        ),
        (
            None,
            "9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.63.255.255 100.128.0.0 223.255.255.255 2001:200:: 2a00::1",
        ),
    ] {
        for address in addresses.split(' ') {
            assert_eq!(class(address.parse().unwrap()), expected, "{address}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn an_ipv4_address_is_judged_the_same_however_it_is_written(bits: u32) {
        let ip = Ipv4Addr::from_bits(bits);
        let nat64 = Ipv6Addr::from_bits(0x64_ff9b << 96 | u128::from(bits));
        let six_to_four = Ipv6Addr::from_bits(0x2002 << 112 | u128::from(bits) << 80);
        let inside = [ip.to_ipv6_mapped(), nat64, six_to_four].map(|ip| format!("[{ip}]"));
        let numbers = [format!("{ip}."), format!("{bits}"), format!("{bits:#x}"), format!("0{bits:o}")];
        for host in inside.into_iter().chain(numbers) {
            let refusal = Web::default().refusal(&format!("http://{host}/").parse().unwrap());
            prop_assert_eq!(refusal.is_some(), class(ip.into()).is_some(), "{}", host);
        }
        if ip.is_private() || ip.is_loopback() || ip.is_link_local() || ip.is_multicast() {
            prop_assert!(class(ip.into()).is_some());
        }
    }
}

#[test]
fn private_hosts_admits_what_it_names_and_no_more() {
    let private_hosts = ["Wiki.lan", "*.corp.example", "10.0.0.5:8080"].map(String::from).into();
    let web = Web { private_hosts, ..Web::default() };
    let admits = |host: &str| web.admits(&format!("http://{host}/").parse().unwrap());
    assert!(
        ["wiki.lan", "WIKI.lan.:81", "a.b.corp.example", "10.0.0.5:8080"].into_iter().all(admits)
    );
    assert!(
        !["a.wiki.lan", "wiki.lan@other.lan", "acorp.example", "10.0.0.5"].into_iter().any(admits)
    );
}
