//! Which hosts a webhook that was made through the API may point at.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Whether the address is one on the internet. IANA's registries of special-purpose addresses list the others.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let is_special = matches!(
        address.octets(),
        // The last is the address of Azure's own services in every virtual network.
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] | [168, 63, 129, 16]
    );
    !(is_special
        || address.is_loopback()
        || address.is_private()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they hold.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

/// Whether the name stands for this host or its own network, whatever it resolves to.
pub fn is_local_name(name: &str) -> bool {
    let name = name.trim_end_matches('.').to_ascii_lowercase();
    name.rsplit_once('.').is_none_or(|(_, last)| matches!(last, "localhost" | "local" | "internal" | "localdomain"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_on_the_internet_are_public() {
        let private = "127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.1.1
            100.64.0.1 198.18.0.1 192.0.0.8 224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1
            ::ffff:10.0.0.1 fe80::1 fd00::1 fec0::1 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1 2001:db8::1";
        let public = "1.2.3.4 172.32.0.1 100.128.0.1 ::ffff:1.2.3.4 2a00:1::1 64:ff9b::102:304 2002:102:304::";
        for (addresses, expected) in [(private, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

    #[test]
    fn names_without_a_public_domain_are_local() {
        assert!(["localhost", "LOCALHOST.", "a.localhost", "db", "db.internal"].into_iter().all(is_local_name));
        assert!(!is_local_name("erp.example.com") && !is_local_name("localhost.example.com."));
    }
}
