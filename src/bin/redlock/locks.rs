//! `status`, `list` and `unlock`.

use redlock::{Client, ErrorKind, Info, Kind};

use crate::args::{List, Status, Unlock};
use crate::exit::{self, Failure, Outcome};
use crate::output::{print, say, word};
use crate::ranking::Ranking;
use crate::show;

pub fn status(client: &Client, args: &Status) -> Outcome {
    let info = client.inspect(args.name.bytes()?)?;
    if args.json {
        print(show::json(&info))?;
    } else {
        show::details(&info).iter().try_for_each(print)?;
    }
    Ok(exit::OK)
}

pub fn list(client: &Client, args: &List) -> Outcome {
    let prefix = args.prefix.as_deref().unwrap_or_default().as_encoded_bytes();
    let mut locks = client.list(prefix, args.foreign)?.peekable();
    if !args.json && !matches!(locks.peek(), Some(Err(_))) {
        print(show::header())?;
    }
    if locks.peek().is_none() && prefix.contains(&b'*') {
        say(&format!("no name starts with {}; write the prefix without *", word(prefix)));
    }
    let show = |info: Info| match args.json {
        true => print(show::json(&info)),
        false => print(show::summary(&info)),
    };
    if let Some(order) = args.sort {
        let mut ranking = Ranking::new(order, args.top.map_or(usize::MAX, |top| top as usize));
        locks.try_for_each(|info| info.map(|info| ranking.add(info)))?;
        ranking.into_locks().try_for_each(show)?;
    } else {
        locks.try_for_each(|info| show(info?))?;
    }
    Ok(exit::OK)
}

pub fn unlock(client: &Client, args: &Unlock) -> Outcome {
    let name = args.name.bytes()?;
    let shown = word(&name);
    if let Some((pid, host)) = &args.holder {
        return unlock_holder(client, &name, *pid, host);
    }
    let is_foreign = || client.inspect(&name).is_ok_and(|info| info.kind == Kind::Foreign);
    match client.force_release(&name, args.foreign) {
        Ok(true) => print(format_args!("freed {shown}"))?,
        Ok(false) => print(format_args!("{shown} was not held"))?,
        Err(error) if error.kind() == ErrorKind::Invalid && is_foreign() => {
            let message = format!(
                "{shown} is not recognisably a lock: it may be another library's, or other data; \
                 add --foreign to delete the key anyway"
            );
            return Err(Failure::new(exit::INVALID, message));
        }
        Err(error) => return Err(error.into()),
    }
    Ok(exit::OK)
}

fn unlock_holder(client: &Client, name: &[u8], pid: u32, host: &str) -> Outcome {
    let freed = client.force_release_holder(name, pid, host)?;
    let (shown, holder) = (word(name), show::process(pid, host));
    if freed {
        print(format_args!("freed {shown} from {holder}"))?;
        return Ok(exit::OK);
    }
    let info = client.inspect(name).ok().filter(|info| !info.holders.is_empty());
    let others = info.map(|info| format!("; {}", show::sentence(&info))).unwrap_or_default();
    let message = format!("{holder} does not hold {shown}, so nothing was changed{others}");
    Err(Failure::new(exit::NOT_THE_HOLDER, message))
}
