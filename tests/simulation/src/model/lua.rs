//! Runs scripts in a real Lua, and converts values as Redis does.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::OnceLock;

use mlua::{Function, Lua, LuaString, Table, Value, Variadic};

use super::Server;
use super::resp::{Bytes, Outcome, Reply, decimal};

/// Its result runs a script. A command's refusal is a table, and any other error a string.
const PRELUDE: &str = "
    local command, sha1hex = ...
    local type, error, pcall, rawset = type, error, pcall, rawset
    local function checked(reply)
      if type(reply) == 'table' and reply.err then error(reply) end
      return reply
    end
    redis = {pcall = command, sha1hex = sha1hex}
    function redis.call(...) return checked(command(...)) end
    function redis.error_reply(text) return {err = text} end
    function redis.status_reply(text) return {ok = text} end
    unpack = unpack or table.unpack
    io, os, require = nil
    local function refuse(_, name) error('the script uses the global ' .. name, 2) end
    setmetatable(_G, {__index = refuse, __newindex = refuse})
    return function(script, keys, arguments)
      rawset(_G, 'KEYS', keys)
      rawset(_G, 'ARGV', arguments)
      return pcall(script)
    end";

/// A text, and what every script runs in its place.
pub static REPLACEMENT: OnceLock<(String, String)> = OnceLock::new();

struct Interpreter {
    lua: Lua,
    runner: Function,
    /// Every script that any server has loaded, by digest.
    scripts: RefCell<BTreeMap<Bytes, (Function, Bytes)>>,
}

thread_local! {
    static INTERPRETER: Interpreter = Interpreter::new().expect("Lua starts");
    static CALLER: RefCell<Option<Rc<RefCell<Server>>>> = const { RefCell::new(None) };
}

impl Interpreter {
    fn new() -> mlua::Result<Self> {
        let lua = Lua::new();
        let sha1hex = lua.create_function(|_, text: LuaString| Ok(digest(&text.as_bytes())))?;
        let runner = lua.load(PRELUDE).call((lua.create_function(command)?, sha1hex))?;
        Ok(Self { lua, runner, scripts: RefCell::default() })
    }

    fn run(&self, script: &[u8], keys: &[&[u8]], arguments: &[&[u8]]) -> mlua::Result<Outcome> {
        let table = |words: &[&[u8]]| -> mlua::Result<Table> {
            self.lua.create_sequence_from(words.iter().map(|word| mlua::BString::from(*word)))
        };
        let script = self.scripts.borrow()[script].0.clone();
        let (ran, value): (bool, Value) =
            self.runner.call((script, table(keys)?, table(arguments)?))?;
        match (ran, value) {
            (false, error) if !error.is_table() => {
                panic!("a script failed: {}", error.to_string()?)
            }
            (_, value) => Ok(match from_lua(value)? {
                Reply::Error(text) => Err(text),
                reply => Ok(reply),
            }),
        }
    }
}

pub fn digest(text: &[u8]) -> String {
    sha1_smol::Sha1::from(text).digest().to_string()
}

/// Compiles a script, and returns its digest.
pub fn load(source: &[u8]) -> Bytes {
    INTERPRETER.with(|Interpreter { lua, scripts, .. }| {
        let mut scripts = scripts.borrow_mut();
        if let Some((digest, _)) = scripts.iter().find(|(_, (_, known))| **known == *source) {
            return digest.clone();
        }
        let mut text = String::from_utf8_lossy(source).into_owned();
        if let Some((from, to)) = REPLACEMENT.get() {
            text = text.replace(from, to);
        }
        let script = lua.load(text).set_name("=script").into_function();
        let digest = Bytes::from(digest(source).as_bytes());
        scripts.insert(digest.clone(), (script.expect("a script compiles"), source.into()));
        digest
    })
}

pub fn source(digest: &[u8]) -> Option<Bytes> {
    INTERPRETER.with(|lua| lua.scripts.borrow().get(digest).map(|(_, source)| source.clone()))
}

pub fn run(server: &Rc<RefCell<Server>>, script: &[u8], keys: &[&[u8]], rest: &[&[u8]]) -> Outcome {
    CALLER.set(Some(server.clone()));
    INTERPRETER.with(|interpreter| interpreter.run(script, keys, rest)).expect("Lua runs")
}

/// `redis.pcall`.
fn command(lua: &Lua, arguments: Variadic<Value>) -> mlua::Result<Value> {
    let (mut bytes, mut ends) = (Vec::with_capacity(256), Vec::with_capacity(arguments.len()));
    for argument in arguments.iter() {
        match argument {
            Value::String(text) => bytes.extend_from_slice(&text.as_bytes()),
            Value::Integer(number) => bytes.extend_from_slice(number.to_string().as_bytes()),
            Value::Number(number) => bytes.extend_from_slice(decimal(*number).as_bytes()),
            other => panic!("a script gave {other:?} to {}", bytes.escape_ascii()),
        }
        ends.push(bytes.len());
    }
    let mut start = 0;
    let words =
        Vec::from_iter(ends.iter().map(|&end| &bytes[std::mem::replace(&mut start, end)..end]));
    let outcome = CALLER.with_borrow(|server| {
        server.as_ref().expect("a script is running").borrow_mut().run_for_script(&words)
    });
    to_lua(lua, outcome.unwrap_or_else(Reply::Error))
}

fn to_lua(lua: &Lua, reply: Reply) -> mlua::Result<Value> {
    Ok(match reply {
        Reply::Nil => Value::Boolean(false),
        Reply::Int(number) => Value::Integer(number),
        Reply::Bulk(bytes) => Value::String(lua.create_string(bytes)?),
        Reply::Status(text) => Value::Table(lua.create_table_from([("ok", text)])?),
        Reply::Error(text) => Value::Table(lua.create_table_from([("err", text)])?),
        Reply::Array(items) => {
            let items: mlua::Result<Vec<_>> = items.into_iter().map(|i| to_lua(lua, i)).collect();
            Value::Table(lua.create_sequence_from(items?)?)
        }
    })
}

fn from_lua(value: Value) -> mlua::Result<Reply> {
    Ok(match value {
        Value::Boolean(true) => Reply::Int(1),
        Value::Integer(number) => Reply::Int(number),
        Value::Number(number) => Reply::Int(number as i64),
        Value::String(text) => Reply::text(text.as_bytes()),
        Value::Table(table) => {
            let items = table.sequence_values().map(|item| from_lua(item?));
            let items = items.collect::<mlua::Result<Vec<_>>>()?;
            if !items.is_empty() {
                Reply::Array(items)
            } else if let Some(text) = table.raw_get("err")? {
                Reply::Error(text)
            } else {
                table.raw_get::<Option<_>>("ok")?.map_or(Reply::Array(items), Reply::Status)
            }
        }
        _ => Reply::Nil,
    })
}
