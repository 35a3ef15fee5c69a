//! The changes that `alter` is asked for, and the schema that they give.

use bytes::Bytes;

use crate::change::Error;
use crate::client::admin::{FamilySchema, TableSchema};
use crate::lens::{escape, format_bytes};
use crate::operate::checks::{format_list, refuse};
use crate::operate::settings::{SchemaDiff, Setting, SettingLevel, SettingName, apply_to_table};

const MAX_FAMILY_LEN: usize = 127;

#[derive(Debug, Clone, Default, clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("changes").required(true).multiple(true))]
pub struct SchemaRequest {
    /// Give family settings only to this family (can be repeated) [default: the added families, or
    /// else all]
    #[arg(long, value_name = "FAMILY")]
    family: Vec<String>,
    /// Give the table or its families an HBase setting, such as VERSIONS=3 (can be repeated)
    #[arg(long, value_name = "NAME=VALUE", value_parser = Setting::parse, group = "changes")]
    pub set: Vec<Setting>,
    /// Remove a setting, so that its default holds (can be repeated)
    #[arg(long, value_name = "NAME", value_parser = SettingName::parse, group = "changes")]
    unset: Vec<SettingName>,
    /// Add a family (can be repeated)
    #[arg(long, value_name = "FAMILY", value_parser = parse_family_name, group = "changes")]
    add_family: Vec<String>,
    /// Drop a family and destroy its data (can be repeated)
    #[arg(long, value_name = "FAMILY", group = "changes")]
    drop_family: Vec<String>,
}

pub fn parse_family_name(name: &str) -> Result<String, String> {
    let is_legal = |c: char| !c.is_control() && !":/\\".contains(c);
    if !(1..=MAX_FAMILY_LEN).contains(&name.len())
        || name.starts_with('.')
        || !name.chars().all(is_legal)
    {
        return Err(
            r"a family's name has 1 to 127 bytes and no : / or \, and does not begin with a dot"
                .into(),
        );
    }
    match name {
        "recovered.edits" => Err("HBase keeps that name for a folder of its own".into()),
        _ => Ok(name.into()),
    }
}

/// A name that is not text can be given with the shell's escapes.
fn is_named(family: &FamilySchema, name: &str) -> bool {
    family.name == name || escape(&family.name) == name
}

impl SchemaRequest {
    fn check_contradictions(&self) -> Result<(), Error> {
        let mut kept = self.family.iter().chain(&self.add_family);
        if let Some(name) = kept.find(|name| self.drop_family.contains(name)) {
            return refuse(format!("the family {name} cannot be both dropped and kept"));
        }
        let is_set = |unset: &&SettingName| {
            let is_same = |setting: &Setting| {
                setting.name == unset.name && unset.level.is_none_or(|level| level == setting.level)
            };
            self.set.iter().any(is_same)
        };
        if let Some(unset) = self.unset.iter().find(is_set) {
            return refuse(format!("{} cannot be both set and unset", unset.name));
        }
        let is_for_families = self.set.iter().any(|setting| self.is_for_families(setting))
            || self
                .unset
                .iter()
                .any(|unset| !unset.is_known || unset.level == Some(SettingLevel::Family));
        if !self.family.is_empty() && !is_for_families {
            return refuse(
                "--family is given, but no setting of a family: the others belong to the whole table",
            );
        }
        Ok(())
    }

    fn is_for_families(&self, setting: &Setting) -> bool {
        setting.level == SettingLevel::Family || (setting.is_metadata() && !self.family.is_empty())
    }

    /// Whether these changes explain each family and unknown setting that it adds or removes.
    pub fn is_explained_by(&self, changes: &SchemaDiff) -> bool {
        let unknown = self.unset.iter().filter(|unset| !unset.is_known).map(|unset| &unset.name);
        self.add_family
            .iter()
            .chain(&self.drop_family)
            .chain(unknown)
            .all(|name| changes.mentions(name))
    }

    /// Returns the schema with the changes made. The text beside it is a reason to refuse that
    /// would also hold if an earlier run had made them, such as a family that is already gone.
    pub fn apply(&self, before: &TableSchema) -> Result<(TableSchema, Option<String>), Error> {
        self.check_contradictions()?;
        let (table, mut after, mut mistakes) = (&before.name, before.clone(), Vec::new());
        let has = |schema: &TableSchema, name: &str| {
            schema.families.iter().any(|family| is_named(family, name))
        };
        let no_family = |name: &str| {
            let names =
                format_list(before.families.iter().map(|family| format_bytes(&family.name)));
            format!("{table} has no family {name}: it has {names}")
        };
        for name in &self.drop_family {
            mistakes.extend((!has(before, name)).then(|| no_family(name)));
            after.families.retain(|family| !is_named(family, name));
        }
        for name in &self.add_family {
            mistakes
                .extend(has(before, name).then(|| format!("{table} has a family {name} already")));
            if !has(&after, name) {
                after.families.push(FamilySchema::new(name, &[]));
            }
        }
        if let Some(name) = self.family.iter().find(|name| !has(&after, name)) {
            return refuse(format!("{}. --add-family adds one", no_family(name)));
        }
        if after.families.is_empty() {
            return refuse(format!(
                "a table needs at least one family: `spyhop admin drop {table}` deletes it whole"
            ));
        }

        let named = if self.family.is_empty() { &self.add_family } else { &self.family };
        let is_chosen = |family: &&mut FamilySchema| {
            named.is_empty() || named.iter().any(|name| is_named(family, name))
        };
        let mut chosen: Vec<_> = after.families.iter_mut().filter(is_chosen).collect();
        for SettingName { name, level, is_known } in &self.unset {
            let key = Bytes::from(name.clone());
            let (of_families, of_table) = match level {
                Some(SettingLevel::Family) => (true, false),
                Some(SettingLevel::Table) if *is_known || self.family.is_empty() => (false, true),
                _ => (true, self.family.is_empty()),
            };
            let mut was_set = of_table && after.settings.remove(&key).is_some();
            for family in chosen.iter_mut().filter(|_| of_families) {
                was_set |= family.settings.remove(&key).is_some();
            }
            if !was_set && !is_known {
                mistakes.push(format!(
                    "{name} is not set there: `spyhop admin schema {table}` lists the settings"
                ));
            }
        }
        for setting in &self.set {
            if self.is_for_families(setting) {
                chosen.iter_mut().for_each(|family| family.settings.extend([setting.to_pair()]));
            } else {
                apply_to_table(setting, &mut after.settings);
            }
        }
        Ok((after, mistakes.into_iter().next()))
    }
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;
    use crate::operate::settings::SchemaDiff;

    fn parse(flags: &str) -> SchemaRequest {
        let command = SchemaRequest::augment_args(clap::Command::new("alter").no_binary_name(true));
        let matches = command.try_get_matches_from(flags.split(' ')).unwrap();
        SchemaRequest::from_arg_matches(&matches).unwrap()
    }

    /// Returns the names of what the flags change, or the reason for refusing them.
    fn changed(flags: &str) -> String {
        let families =
            ["d", "e"].map(|name| FamilySchema::new(name, &[("TTL", "9"), ("a.b", "1")]));
        let mut before = TableSchema::new("t".parse().unwrap(), families.into());
        before.settings.insert("a.b".into(), "1".into());
        match parse(flags).apply(&before) {
            Ok((after, None)) => SchemaDiff::between(&before, &after).names(),
            Ok((_, Some(mistake))) => mistake,
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_family_setting_goes_to_the_named_or_added_families_or_else_to_all() {
        for (flags, expected) in [
            ("--set TTL=5", "TTL of family d, TTL of family e"),
            ("--family e --set TTL=5 --set READONLY=true", "TTL of family e, READONLY"),
            ("--add-family n --set TTL=5", "family n"),
            ("--drop-family d --unset ttl", "TTL of family e, family d"),
            ("--set METADATA.team=x", "team"),
            ("--family d --set METADATA.team=x", "team of family d"),
            ("--unset a.b", "a.b of family d, a.b of family e, a.b"),
            ("--unset METADATA.a.b", "a.b"),
            ("--family d --unset CONFIGURATION.a.b", "a.b of family d"),
            ("--unset MAX_FILESIZE", ""),
        ] {
            assert_eq!(changed(flags), expected, "{flags}");
        }
    }

    #[test]
    fn an_added_family_does_not_get_the_setting_that_is_meant_for_another() {
        let before = TableSchema::new("t".parse().unwrap(), vec![FamilySchema::new("d", &[])]);
        for (families, expected) in [
            ("--family d", [Some(5), None]),
            ("--family n", [None, Some(5)]),
            ("--family d --family n", [Some(5), Some(5)]),
        ] {
            let request = parse(&format!("{families} --add-family n --set TTL=5"));
            let (after, _) = request.apply(&before).unwrap();
            let ttls = after.families.iter().map(|family| family.numeric_setting("TTL"));
            assert_eq!(Vec::from_iter(ttls), expected, "{families}");
        }
    }

    #[test]
    fn a_request_that_cannot_be_meant_is_refused() {
        for (flags, expected) in [
            ("--family x --set TTL=5", "no family x: it has d, e"),
            ("--drop-family x", "no family x"),
            ("--add-family d", "has a family d already"),
            ("--drop-family d --drop-family e", "at least one family"),
            ("--drop-family d --add-family d", "both dropped and kept"),
            ("--set TTL=5 --unset TTL", "both set and unset"),
            ("--family d --set READONLY=true", "the whole table"),
            ("--unset VERSION", "VERSION is not set"),
        ] {
            assert!(changed(flags).contains(expected), "{flags}: {}", changed(flags));
        }
    }
}
