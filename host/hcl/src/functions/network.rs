//! Functions on address prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::{Function, MANY};
use crate::{Result, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("cidrhost", 2..=2, cidrhost),
    ("cidrnetmask", 1..=1, cidrnetmask),
    ("cidrsubnet", 3..=3, |args| subnet(prefix(&args[0])?, args[1].count()?, args[2].count()? as u128)),
    ("cidrsubnets", 1..=MANY, cidrsubnets),
];

fn prefix(value: &Value) -> Result<IpNet> {
    // The library's own parser refuses a length with leading zeros.
    let parse = |(address, length): (&str, &str)| IpNet::new(address.parse().ok()?, length.parse().ok()?).ok();
    Ok(value.text()?.split_once('/').and_then(parse).ok_or("this is not a prefix, such as 10.0.0.0/24")?)
}

/// The number with that many low bits set.
fn ones(bits: usize) -> u128 {
    u128::MAX.checked_shr(128 - bits as u32).unwrap_or(0)
}

/// The address at `offset` from the start of the prefix.
fn address(prefix: IpNet, offset: u128) -> IpAddr {
    match prefix.network() {
        IpAddr::V4(start) => (start | Ipv4Addr::from_bits(offset as u32)).into(),
        IpAddr::V6(start) => (start | Ipv6Addr::from_bits(offset)).into(),
    }
}

fn host_bits(prefix: IpNet, new_bits: usize) -> Result<usize> {
    let free = usize::from(prefix.max_prefix_len() - prefix.prefix_len());
    free.checked_sub(new_bits).ok_or("the prefix has no room for that many bits".into())
}

fn subnet(prefix: IpNet, new_bits: usize, number: u128) -> Result<Value> {
    let host_bits = host_bits(prefix, new_bits)?;
    if number > ones(new_bits) {
        return Err("the prefix has no room for that subnet".into());
    }
    let start = address(prefix, number.checked_shl(host_bits as u32).unwrap_or(0));
    Ok(format!("{start}/{}", usize::from(prefix.prefix_len()) + new_bits).into())
}

fn cidrhost(args: &[Value]) -> Result<Value> {
    let (prefix, number) = (prefix(&args[0])?, args[1].integer()?);
    let last = ones(host_bits(prefix, 0)?);
    let size = u128::from(number.unsigned_abs());
    let host = if number < 0 { last.checked_sub(size - 1) } else { Some(size).filter(|size| *size <= last) };
    Ok(address(prefix, host.ok_or("the prefix has no room for that host")?).to_string().into())
}

fn cidrnetmask(args: &[Value]) -> Result<Value> {
    let IpNet::V4(prefix) = prefix(&args[0])? else { return Err("only IPv4 has netmasks".into()) };
    Ok(prefix.netmask().to_string().into())
}

fn cidrsubnets(args: &[Value]) -> Result<Value> {
    let prefix = prefix(&args[0])?;
    let mut taken = 0u128;
    let next = |new_bits: &Value| {
        let new_bits = new_bits.count()?;
        let size = ones(host_bits(prefix, new_bits)?).saturating_add(1);
        let number = taken.div_ceil(size);
        taken = number.saturating_add(1).saturating_mul(size);
        subnet(prefix, new_bits, number)
    };
    args[1..].iter().map(next).collect()
}
