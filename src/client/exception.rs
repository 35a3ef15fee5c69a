//! Java exceptions, boiled down to a class and one line.

use std::fmt;
use std::time::Duration;

use super::{ServerAddress, pb};

const MAX_MESSAGE_CHARS: usize = 300;

/// Inside a Multi reply there is no do-not-retry flag, so the class has to tell.
const PERMANENT: &[&str] = &[
    "AccessDeniedException",
    "ConstraintException",
    "CoprocessorException",
    "DoNotRetryIOException",
    "FailedSanityCheckException",
    "IllegalArgumentException",
    "IncompatibleFilterException",
    "NoSuchColumnFamilyException",
    "QuotaExceededException",
    "RequestTooBigException",
    "RowTooBigException",
    "SpaceLimitingException",
    "TableNotEnabledException",
    "TableNotFoundException",
    "UnknownProtocolException",
];

/// An exception thrown on a server, without its stack trace.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerException {
    server: ServerAddress,
    class: String,
    message: String,
    pub(super) permanent: bool,
    pub(super) moved_to: Option<ServerAddress>,
}

pub(crate) struct MissingPermission<'a> {
    pub user: &'a str,
    /// Such as `READ`.
    pub action: &'a str,
    /// A table, or `@` and a namespace, as the shell's `grant` takes them. `None` is the cluster.
    pub scope: Option<String>,
}

impl ServerException {
    pub(super) fn new(server: &ServerAddress, class: &str, trace: &str) -> Self {
        let line = trace.lines().next().unwrap_or_default();
        let mut message = line;
        while let Some(rest) = message.strip_prefix(class) {
            message = rest.trim_start_matches([':', ' ']);
        }
        // A wrapper's message is only the name of the next wrapper.
        if message.starts_with("java.") && !message.contains(' ') {
            message = trace
                .lines()
                .filter_map(|line| line.strip_prefix("Caused by: "))
                .next_back()
                .unwrap_or(message);
        }
        let mut exception = Self {
            server: server.clone(),
            class: class.into(),
            message: message.chars().take(MAX_MESSAGE_CHARS).collect(),
            permanent: false,
            moved_to: None,
        };
        exception.permanent = PERMANENT.contains(&exception.name());
        if exception.name() == "RegionMovedException" {
            let word_after = |label| line.split_once(label)?.1.split([' ', ',']).next();
            let port = word_after(" port=").and_then(|port| port.parse().ok());
            let target = word_after("hostname=").zip(port);
            exception.moved_to = target.map(|(host, port)| ServerAddress::new(host, port));
        }
        exception
    }

    pub(super) fn from_header(server: &ServerAddress, wire: &pb::ExceptionResponse) -> Self {
        let mut exception = Self::new(server, wire.exception_class_name(), wire.stack_trace());
        exception.permanent |= wire.do_not_retry();
        if let (Some(host), Ok(port @ 1..)) = (&wire.hostname, wire.port().try_into()) {
            exception.moved_to = Some(ServerAddress::new(host, port));
        }
        exception
    }

    pub(super) fn from_pair(server: &ServerAddress, wire: &pb::NameBytesPair) -> Self {
        Self::new(server, &wire.name, &String::from_utf8_lossy(wire.value()))
    }

    /// The server that threw it.
    pub fn server(&self) -> &ServerAddress {
        &self.server
    }

    /// The class without its package, such as `AccessDeniedException`.
    pub fn name(&self) -> &str {
        self.class.rsplit(['.', '$']).next().unwrap_or_default()
    }

    /// The first line of its message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// From an `AccessDeniedException`, in any of the spellings that servers use.
    pub(crate) fn missing_permission(&self) -> Option<MissingPermission<'_>> {
        let after = |label| {
            let word = self.message.split_once(label)?.1.split([',', ')', ']', '\'', ' ']).next();
            word.filter(|word| !word.is_empty())
        };
        let user = after("user=")
            .or(after("user '"))
            .filter(|_| self.name() == "AccessDeniedException")?;
        let scope = match (after("table=").or(after("scope=")), after("namespace=")) {
            (Some(table), None) if table != "GLOBAL" => {
                Some(table.trim_start_matches("default:").into())
            }
            (_, namespace) => namespace.map(|name| format!("@{name}")),
        };
        Some(MissingPermission {
            user: user.split(['/', '@']).next()?,
            action: after("action=")?,
            scope,
        })
    }

    pub(super) fn is_unknown_method(&self, method: &str) -> bool {
        let said = format!("{}: {}", self.name(), self.message);
        said.ends_with(&format!("UnsupportedOperationException: {method}"))
    }

    pub(super) fn missing_family(&self) -> Option<&str> {
        Some(self.message.split_once("Column family ")?.1.split_once(" does not exist")?.0)
    }

    /// The pause that a throttling server asks for, written like ` - wait 1mins, 2sec, 300ms`.
    pub(super) fn requested_pause(&self) -> Option<Duration> {
        let parts = self.message.split_once(" - wait ")?.1.split(", ");
        let millis = parts.map(|part| {
            let (number, unit) = part.split_at(part.find(char::is_alphabetic)?);
            let unit = match unit {
                "ms" => 1,
                "sec" => 1_000,
                "mins" => 60_000,
                "hrs" => 3_600_000,
                _ => return None,
            };
            Some(u64::from(number.parse::<u32>().ok()?) * unit)
        });
        millis.sum::<Option<u64>>().map(Duration::from_millis)
    }
}

impl fmt::Display for ServerException {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(MissingPermission { user, action, scope }) = self.missing_permission() {
            let scope = scope.unwrap_or("the cluster".into());
            return write!(f, "{user} lacks the {action} permission on {scope}");
        }
        write!(f, "{} answered {}", self.server, self.name())?;
        if self.message.is_empty() { Ok(()) } else { write!(f, ": {}", self.message) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn thrown(class: &str, message: &str) -> ServerException {
        let class = format!("org.apache.hadoop.hbase.{class}");
        let trace = format!("{class}: {message}\n\tat org.apache.Somewhere(Somewhere.java:1)");
        ServerException::new(&ServerAddress::new("rs", 1), &class, &trace)
    }

    #[test]
    fn the_stack_trace_is_dropped() {
        let exception = thrown("security.AccessDeniedException", "not for you");
        assert_eq!(exception.to_string(), "rs:1 answered AccessDeniedException: not for you");
        assert!(exception.permanent);
    }

    #[test]
    fn a_denial_names_the_permission() {
        for (said, shown) in [
            ("for user 'ann' (table=shop:a, action=READ)", "READ permission on shop:a"),
            ("for user 'ann@X.TEST' (global, action=ADMIN)", "ADMIN permission on the cluster"),
            (
                "(user=ann/h@X, scope=default:t, params=[table=default:t],action=CREATE)",
                "CREATE permission on t",
            ),
            (
                "(user=ann, scope=n, params=[namespace=n,table=n:t],action=CREATE)",
                "CREATE permission on @n",
            ),
            ("(user=ann, scope=GLOBAL, action=ADMIN)", "ADMIN permission on the cluster"),
        ] {
            let denial = thrown(
                "security.AccessDeniedException",
                &format!("Insufficient permissions {said}"),
            );
            assert_eq!(denial.to_string(), format!("ann lacks the {shown}"));
        }
    }

    #[test]
    fn a_move_is_read_from_the_text() {
        let text = "Region moved to: hostname=rs-2 port=16020 startCode=5. As of locationSeqNum=9.";
        let moved_to = thrown("RegionMovedException", text).moved_to;
        assert_eq!(moved_to, Some(ServerAddress::new("rs-2", 16020)));
    }

    #[test]
    fn a_throttle_names_its_pause() {
        let exception = thrown("RpcThrottlingException", "limit exceeded - wait 1sec, 200ms");
        assert_eq!(exception.requested_pause(), Some(Duration::from_millis(1200)));
    }
}
