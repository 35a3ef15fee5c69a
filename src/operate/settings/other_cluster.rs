//! The settings that a table's schema must not take along to another cluster.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::{is_coprocessor, later_version_with};
use crate::client::admin::{TableSchema, Version};
use crate::lens::format_bytes;

/// These name a class, which another cluster has for certain only if it is HBase's own.
const CLASS_SETTINGS: [&str; 2] = ["SPLIT_POLICY", "FLUSH_POLICY"];
const GROUP: &str = "hbase.rsgroup.name";
/// A master adds this to every table by itself.
const FILE_TRACKER: &str = "hbase.store.file-tracker.impl";

/// Removes the coprocessors, and the settings that the other cluster may not know. Returns the
/// plan's sentences that name them.
pub fn leave_out_for_other_cluster(schema: &mut TableSchema, version: Version) -> Vec<String> {
    let coprocessors = schema.settings.extract_if(.., |name, _| is_coprocessor(name));
    // A coprocessor is written as PATH|CLASS|PRIORITY|ARGUMENTS.
    let class = |value: &str| value.split('|').nth(1).unwrap_or(value).to_owned();
    let classes: Vec<_> = coprocessors.map(|(_, value)| class(&format_bytes(&value))).collect();
    schema.settings.remove(FILE_TRACKER.as_bytes());
    let mut settings = BTreeSet::new();
    let mut leave_out = |all: &mut BTreeMap<Bytes, Bytes>| {
        let is_foreign = |name: &Bytes, value: &mut Bytes| {
            let name = format_bytes(name);
            name == GROUP
                || later_version_with(&name, version).is_some()
                || (CLASS_SETTINGS.contains(&&*name)
                    && !value.starts_with(b"org.apache.hadoop.hbase."))
        };
        settings.extend(all.extract_if(.., is_foreign).map(|(name, _)| format_bytes(&name)));
    };
    leave_out(&mut schema.settings);
    schema.families.iter_mut().for_each(|family| leave_out(&mut family.settings));
    let lists = [
        (classes, "These coprocessors are left out, since that cluster may lack their classes"),
        (
            Vec::from_iter(settings),
            "These settings are left out, since that cluster may not know them",
        ),
    ];
    let lists = lists.into_iter().filter(|(names, _)| !names.is_empty());
    lists.map(|(names, what)| format!("{what}: {}.", names.join(", "))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::FamilySchema;

    #[test]
    fn only_what_another_cluster_may_lack_is_left_out() {
        let family = FamilySchema::new("d", &[("VERSIONS", "3"), ("NEW_VERSION_BEHAVIOR", "true")]);
        let mut schema = TableSchema::new("t".parse().unwrap(), vec![family]);
        let kept = ("FLUSH_POLICY", "org.apache.hadoop.hbase.regionserver.FlushAllStoresPolicy");
        let settings = [("coprocessor$1", "|a.B|1|"), ("SPLIT_POLICY", "a.C"), (GROUP, "g"), kept];
        schema.settings = settings.map(|(name, value)| (name.into(), value.into())).into();
        let facts = leave_out_for_other_cluster(&mut schema, Version::OLDEST);
        assert!(facts[0].ends_with(": a.B."), "{facts:?}");
        assert!(facts[1].ends_with(": NEW_VERSION_BEHAVIOR, SPLIT_POLICY, hbase.rsgroup.name."));
        assert_eq!(Vec::from_iter(schema.settings.keys()), [kept.0]);
        assert_eq!(Vec::from_iter(schema.families[0].settings.keys()), ["VERSIONS"]);
    }
}
