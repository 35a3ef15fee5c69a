//! Creating a table.

use std::collections::BTreeSet;

use crate::change::{Error, OperationContext, OperationSteps, PlanSummary, Verification, Wording};
use crate::client::admin::{FamilySchema, Resource, StoredSchema, TableSchema};
use crate::client::{self, Client, TableName};
use crate::lens::format_bytes;
use crate::lens::units::format_count;
use crate::operate::checks::{
    self, CREATE_OR_ADMIN, format_list, refuse, refuse_system_table, require_permission,
};
use crate::operate::schema::edits::SchemaEdits;
use crate::operate::schema::request::parse_family_name;
use crate::operate::settings::{
    Setting, SettingLevel, apply_to_table, describe_schema, family_problem, is_coprocessor,
    leave_out_for_other_cluster, stop_replication,
};
use crate::operate::split_key::{SplitKey, parse_split_key};
use crate::operate::table_as_left::TableAsLeft;
use crate::operate::undo::{RecordedOperation, Undo};
use crate::operate::verification::pending_unless_serving;
use crate::operate::{Operation, namespace};
use crate::phoenix;

const MAX_REGIONS: i64 = 10_000;

/// Create a table
#[derive(Debug, Clone, clap::Args)]
#[command(after_help = "Examples:
  spyhop admin create shop:orders_copy d --set VERSIONS=5
  spyhop admin create shop:events d --hex-regions 16 --set TTL=86400
  spyhop admin create shop:orders_2 --like shop:orders")]
pub struct Args {
    /// The new table's name, as NAME or NAMESPACE:NAME
    table: TableName,
    /// The names of the table's column families
    #[arg(required = true, value_name = "FAMILY", value_parser = parse_family_name)]
    families: Vec<String>,
    /// Start a region at this row key (can be repeated)
    #[arg(long, value_name = "KEY", value_parser = parse_split_key, group = "boundaries", allow_hyphen_values = true)]
    split: Vec<SplitKey>,
    /// Create N even regions, for row keys that begin with lower-case hex digits
    #[arg(long, value_name = "N", group = "boundaries", value_parser = clap::value_parser!(u32).range(1..=MAX_REGIONS))]
    hex_regions: Option<u32>,
    /// Create N even regions, for row keys that begin with random bytes
    #[arg(long, value_name = "N", group = "boundaries", value_parser = clap::value_parser!(u32).range(1..=MAX_REGIONS))]
    binary_regions: Option<u32>,
    /// Give the table or all its families an HBase setting, such as VERSIONS=3 (can be repeated)
    #[arg(long, value_name = "NAME=VALUE", value_parser = Setting::parse)]
    set: Vec<Setting>,
    /// Copy this table's families, settings and region boundaries, but leave replication off
    #[arg(long, value_name = "OTHER", conflicts_with = "families")]
    like: Option<TableName>,
    /// Whether `--like` copies REPLICATION_SCOPE too, as the HBase shell does.
    #[arg(skip)]
    pub keeps_replication: bool,
    /// The HBase shell gives these instead of the families and `--set`.
    #[arg(skip)]
    edits: Option<SchemaEdits>,
    /// The cluster of `--like`'s table, if that is another.
    #[arg(skip)]
    other_cluster: Option<Client>,
}

pub struct Create {
    schema: TableSchema,
    settings: Vec<Setting>,
    boundaries: Vec<Vec<u8>>,
    /// The table that `--like` names.
    original: Option<StoredSchema>,
    /// Whether the families have settings of their own, and not all the same ones.
    has_edits: bool,
    consequences: Vec<String>,
    left: Option<TableAsLeft>,
}

impl Args {
    /// Returns the arguments for the missing target of a copy.
    pub fn for_copy(table: &TableName, source: &TableName, other_cluster: Option<Client>) -> Self {
        let (families, split, hex_regions, binary_regions, set, keeps_replication, edits) =
            Default::default();
        let (table, like) = (table.clone(), Some(source.clone()));
        Self {
            table,
            families,
            split,
            hex_regions,
            binary_regions,
            set,
            like,
            keeps_replication,
            edits,
            other_cluster,
        }
    }

    pub fn with_edits(self, edits: SchemaEdits) -> Self {
        // `set` holds the settings only so that they are checked like any others.
        Self { set: edits.settings(), edits: Some(edits), ..self }
    }

    /// Returns the start key of every region but the first, in order.
    fn boundaries(&self) -> Vec<Vec<u8>> {
        let even_splits = |regions: u32| {
            (1..u64::from(regions))
                .map(move |position| ((position << 32) / u64::from(regions)) as u32)
        };
        let hex = self
            .hex_regions
            .into_iter()
            .flat_map(even_splits)
            .map(|position| format!("{position:08x}").into());
        let binary = self.binary_regions.into_iter().flat_map(even_splits).map(|position| {
            // Trailing zero bytes are cut off, so that a key of one salt byte lands in its own
            // region.
            position.to_be_bytes()[..4 - position.trailing_zeros() as usize / 8].to_vec()
        });
        let mut keys: Vec<_> =
            self.split.iter().map(|SplitKey(key)| key.clone()).chain(hex).chain(binary).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Builds the new table's schema. If a setting is given twice, the later value is used.
    fn schema(&self, original: Option<&StoredSchema>) -> TableSchema {
        if let Some(edits) = &self.edits {
            return edits.new_schema(&self.table);
        }
        let names = BTreeSet::from_iter(&self.families).into_iter();
        let families = names.map(|name| FamilySchema::new(name, &[])).collect();
        let mut schema = TableSchema::new(self.table.clone(), families);
        if let Some(original) = original {
            schema = TableSchema { name: schema.name, ..original.schema.clone() };
            if !self.keeps_replication {
                stop_replication(&mut schema);
            }
        }
        for setting in &self.set {
            match setting.level {
                SettingLevel::Table => apply_to_table(setting, &mut schema.settings),
                SettingLevel::Family => (schema.families.iter_mut())
                    .for_each(|family| family.settings.extend([setting.to_pair()])),
            }
        }
        schema
    }

    fn chooses_boundaries(&self) -> bool {
        !self.split.is_empty() || self.hex_regions.or(self.binary_regions).is_some()
    }
}

impl Create {
    /// Returns the plan's sentences on the families and the settings that the command names.
    fn describe_named_schema(&self) -> Vec<String> {
        let format_settings = |level: SettingLevel| -> String {
            let settings = self.settings.iter().filter(|setting| setting.level == level);
            let format = |setting: &Setting| match Wording::current() {
                Wording::ForPeople(_) => format!(", {}", setting.describe().with_name()),
                Wording::ForScripts => format!(", {}={}", setting.name, setting.value),
            };
            settings.map(format).collect()
        };
        let (families, shared) = (self.family_names(), format_settings(SettingLevel::Family));
        let mut facts = vec![match Wording::current() {
            Wording::ForPeople(_) => {
                let shared = shared.replacen(", ", ". The settings of each: ", 1);
                format!("Its families: {}{shared}.", families.join(", "))
            }
            Wording::ForScripts => format!("Its families: {}{shared}.", families.join(" ")),
        }];
        facts.extend(
            format_settings(SettingLevel::Table)
                .strip_prefix(", ")
                .map(|all| format!("The table's own settings: {all}.")),
        );
        facts
    }

    /// Returns the plan's sentences on a schema that is copied from `original`.
    fn describe_copied_schema(&self, original: &TableSchema) -> Vec<String> {
        let mut facts = vec![format!(
            "It gets the schema of {}, but none of its rows, rights or quotas.",
            original.name
        )];
        facts.extend(self.describe_each_family());
        let (replicated, still_replicated) =
            (stop_replication(&mut original.clone()), stop_replication(&mut self.schema.clone()));
        if !still_replicated.is_empty() {
            facts.push(format!(
                "Replication is on for {}, so a peer that lacks the table stalls.",
                format_list(still_replicated)
            ));
        } else if !self.settings.iter().any(|setting| setting.name == "REPLICATION_SCOPE") {
            facts.push(match replicated.is_empty() {
                true => "Replication is off, as in the original.".into(),
                false => format!(
                    "Replication is left off for {}, since a peer that lacks the table would stall.",
                    format_list(replicated)
                ),
            });
        }
        facts
    }

    /// Returns a line for each family and for the table, with the settings that are not the default.
    fn describe_each_family(&self) -> Vec<String> {
        let lines = describe_schema(&self.schema).into_iter().filter_map(|group| {
            let changed = group.settings.iter().filter(|setting| !setting.is_default);
            // A coprocessor's class is too long for the plan.
            let (coprocessors, others): (Vec<_>, Vec<_>) =
                changed.partition(|setting| is_coprocessor(setting.name.as_bytes()));
            let count =
                (!coprocessors.is_empty()).then(|| format_count(coprocessors.len(), "coprocessor"));
            match format_list(count.into_iter().chain(others.iter().map(|setting| setting.brief())))
            {
                settings if !settings.is_empty() => Some(format!("+ {}: {settings}", group.owner)),
                _ => (group.level == SettingLevel::Family).then(|| format!("+ {}", group.owner)),
            }
        });
        lines.collect()
    }

    fn family_names(&self) -> Vec<String> {
        self.schema.families.iter().map(|family| format_bytes(&family.name)).collect()
    }
}

impl OperationSteps for Create {
    const NAME: &'static str = "create";
    type Args = Args;

    async fn check(args: Args, client: &Client) -> Result<Self, Error> {
        let table = &args.table;
        refuse_system_table(table)?;
        let (mut original, mut boundaries, mut consequences) =
            (None, args.boundaries(), Vec::new());
        let source = args.other_cluster.as_ref().unwrap_or(client);
        if let Some(other) = &args.like {
            if other.is_system() {
                return refuse(format!(
                    "{other} is HBase's own, and its schema suits no other table"
                ));
            }
            original = Some(source.stored_schema(other).await?);
            if !args.chooses_boundaries() {
                let regions = source.regions(other).await?;
                let starts = regions.iter().map(|entry| entry.region.keys().start().to_vec());
                // The regions of a damaged table can start at the same key.
                let starts: BTreeSet<_> = starts.filter(|key| !key.is_empty()).collect();
                boundaries = starts.into_iter().collect();
            }
        }
        let mut schema = args.schema(original.as_ref());
        if let Some(problem) =
            schema.families.iter().find_map(|family| family_problem(&schema, family))
        {
            return Err(client::Error::Invalid(problem).into());
        }
        namespace::require_free_name(client, table).await?;
        require_permission(client, Resource::Namespace(table.namespace()), CREATE_OR_ADMIN).await?;
        let version = client.master_version().await?;
        if let Some(problem) = args.set.iter().find_map(|setting| setting.version_problem(version))
        {
            return refuse(problem);
        }
        if args.other_cluster.is_some() {
            consequences.extend(leave_out_for_other_cluster(&mut schema, version));
        }
        consequences.extend(namespace::check_placement(client, table, boundaries.len() + 1).await?);
        if let Some(other) = &args.like {
            if args.other_cluster.is_none() {
                consequences.extend(namespace::describe_other_group(client, table, other).await?);
            }
            let phoenix = phoenix::find(source, other).await.ok().flatten();
            consequences.extend(phoenix.map(|_| {
                format!("Phoenix manages {other}, but its catalog will not list {table}.")
            }));
        }
        let has_edits = args.edits.is_some();
        Ok(Self {
            schema,
            settings: args.set,
            boundaries,
            original,
            has_edits,
            consequences,
            left: None,
        })
    }

    fn plan(&self) -> PlanSummary {
        let Self { schema, settings, boundaries, .. } = self;
        let mut facts = match &self.original {
            Some(original) => self.describe_copied_schema(&original.schema),
            None if self.has_edits => self.describe_each_family(),
            None => self.describe_named_schema(),
        };
        facts.push(match boundaries.len() {
            0 => "It has one region, so one server takes all its load at first.".into(),
            splits => {
                let keys = format_list(boundaries.iter().map(|key| format_bytes(key)));
                format!("It has {} regions, split at {keys}", splits + 1)
            }
        });
        facts.extend(self.consequences.clone());
        let setting_like_names =
            self.family_names().into_iter().filter(|name| Setting::parse(name).is_ok());
        facts.extend(setting_like_names.map(|name| {
            format!("{name} becomes a family's name. A setting needs --set before it.")
        }));
        facts.extend(settings.iter().filter_map(Setting::caveat));
        PlanSummary::new(format!("Create {}", schema.name), &schema.name, facts)
    }

    fn record(&self) -> serde_json::Value {
        serde_json::json!({ "state": "absent" })
    }

    fn record_result(&self) -> serde_json::Value {
        serde_json::json!(self.left)
    }

    async fn act(&mut self, context: &OperationContext) -> Result<(), Error> {
        let Self { schema, original, boundaries, .. } = self;
        Ok(context.client.create_table_like(schema, original.as_ref(), boundaries).await?)
    }

    async fn verify(&mut self, context: &OperationContext) -> Result<Verification, Error> {
        let (client, table) = (&context.client, &self.schema.name);
        if let Some(pending) = pending_unless_serving(client, table).await? {
            return Ok(pending);
        }
        let regions = client.regions(table).await?;
        let count = format_count(regions.len(), "region");
        if !regions.iter().skip(1).map(|entry| entry.region.keys().start()).eq(&self.boundaries) {
            return Err(Error::not_as_planned(format!(
                "{table} has {count}, with other boundaries"
            )));
        }
        self.left = TableAsLeft::read(client, table, None).await;
        let Some(stored) = checks::try_read_schema(client, table).await else {
            return Ok(Verification::unverified(format!(
                "{table} is open, but its settings cannot be read"
            )));
        };
        let has_family = |wanted: &FamilySchema| {
            stored.families.iter().any(|family| {
                family.name == wanted.name
                    && wanted
                        .settings
                        .iter()
                        .all(|(name, value)| family.settings.get(name) == Some(value))
            })
        };
        let has_settings = self
            .schema
            .settings
            .iter()
            .all(|(name, value)| stored.settings.get(name) == Some(value));
        match has_settings && self.schema.families.iter().all(has_family) {
            true => Ok(Verification::done(format!("Created {table} with {count}"))),
            false => Err(Error::not_as_planned(format!(
                "{table} has other settings: `spyhop describe {table}` shows them"
            ))),
        }
    }
}

impl Undo for Create {
    async fn reverse(recorded: &RecordedOperation, client: &Client) -> Result<Operation, Error> {
        super::drop_table::reverse_creation(recorded, client).await
    }
}

#[cfg(test)]
mod tests {
    use crate::lens::escape;
    use crate::operate::Operation;

    fn boundaries(line: &str) -> Result<String, String> {
        let Operation::Create(args) = Operation::parse(&format!("create t d {line}"))? else {
            panic!()
        };
        Ok(args.boundaries().iter().map(|key| escape(key)).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn boundaries_are_even_sorted_and_distinct() {
        assert_eq!(boundaries("--hex-regions 3").unwrap(), "55555555 aaaaaaaa");
        assert_eq!(boundaries("--binary-regions 4").unwrap(), r"@ \x80 \xC0");
        assert_eq!(boundaries(r"--split b --split \x00 --split b").unwrap(), r"\x00 b");
        assert!(
            boundaries("--split a --hex-regions 2").unwrap_err().contains("cannot be used with")
        );
        assert!(boundaries("--set VERSION=3").unwrap_err().contains("did you mean VERSIONS?"));
    }
}
