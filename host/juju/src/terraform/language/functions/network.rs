//! Functions on address prefixes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::super::{Result, Value};
use super::{Function, MANY};

pub(super) const FUNCTIONS: &[Function] = &[
    ("cidrhost", 2..=2, cidrhost),
    ("cidrnetmask", 1..=1, cidrnetmask),
    ("cidrsubnet", 3..=3, |args| Prefix::parse(&args[0])?.subnet(args[1].count()?, args[2].count()? as u128)),
    ("cidrsubnets", 1..=MANY, cidrsubnets),
];

struct Prefix {
    start: u128,
    /// 32 or 128.
    bits: usize,
    length: usize,
}

/// The number with that many low bits set.
fn ones(bits: usize) -> u128 {
    u128::MAX.checked_shr(128 - bits as u32).unwrap_or(0)
}

impl Prefix {
    fn parse(value: &Value) -> Result<Self> {
        let text = value.text()?;
        let parsed = text.split_once('/').and_then(|(address, length)| {
            let (address, bits) = match address.parse().ok()? {
                IpAddr::V4(address) => (address.to_bits().into(), 32),
                IpAddr::V6(address) => (address.to_bits(), 128),
            };
            let length = length.parse().ok().filter(|length| *length <= bits)?;
            Some(Self { start: address & !ones(bits - length), bits, length })
        });
        parsed.ok_or("this is not a prefix, such as 10.0.0.0/24".into())
    }

    fn address(&self, number: u128) -> String {
        if self.bits == 32 {
            Ipv4Addr::from_bits(number as u32).to_string()
        } else {
            Ipv6Addr::from_bits(number).to_string()
        }
    }

    fn host_bits(&self, new_bits: usize) -> Result<usize> {
        (self.bits - self.length).checked_sub(new_bits).ok_or("the prefix has no room for that many bits".into())
    }

    fn subnet(&self, new_bits: usize, number: u128) -> Result<Value> {
        let host_bits = self.host_bits(new_bits)?;
        if number > ones(new_bits) {
            return Err("the prefix has no room for that subnet".into());
        }
        let start = self.start | number.checked_shl(host_bits as u32).unwrap_or(0);
        Ok(format!("{}/{}", self.address(start), self.length + new_bits).into())
    }
}

fn cidrhost(args: &[Value]) -> Result<Value> {
    let (prefix, number) = (Prefix::parse(&args[0])?, args[1].integer()?);
    let last = ones(prefix.host_bits(0)?);
    let size = u128::from(number.unsigned_abs());
    let host = if number < 0 { last.checked_sub(size - 1) } else { Some(size).filter(|size| *size <= last) };
    Ok(prefix.address(prefix.start | host.ok_or("the prefix has no room for that host")?).into())
}

fn cidrnetmask(args: &[Value]) -> Result<Value> {
    let prefix = Some(Prefix::parse(&args[0])?).filter(|prefix| prefix.bits == 32).ok_or("only IPv4 has netmasks")?;
    Ok(prefix.address(!ones(prefix.host_bits(0)?)).into())
}

fn cidrsubnets(args: &[Value]) -> Result<Value> {
    let prefix = Prefix::parse(&args[0])?;
    let mut taken = 0u128;
    let next = |new_bits: &Value| {
        let new_bits = new_bits.count()?;
        let size = ones(prefix.host_bits(new_bits)?).saturating_add(1);
        let number = taken.div_ceil(size);
        taken = number.saturating_add(1).saturating_mul(size);
        prefix.subnet(new_bits, number)
    };
    args[1..].iter().map(next).collect()
}
