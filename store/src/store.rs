//! Opens the database, and hands out a handle for each kind of record.

use std::sync::Arc;

use reach_shared::clock::Clock;
use reach_shared::journal::event::Arrival;
use reach_shared::time::Millis;
use reach_shared::topology::DatabaseUrl;
use reach_worker::learning::shelves::Reader;

use crate::caps::Caps;
use crate::cards::Cards;
use crate::changes::Changes;
use crate::chat::handle::Chats;
use crate::claims::Claims;
use crate::conversations::Conversations;
use crate::database::Database;
use crate::db::Pool;
use crate::deliveries::Deliveries;
use crate::desk::Desk;
use crate::erase::Eraser;
use crate::error::{Result, StoreError};
use crate::events::Events;
use crate::feedback::Ratings;
use crate::figures::Figures;
use crate::health::Health;
use crate::inbox::Inbox;
use crate::lessons::Lessons;
use crate::memories::Memories;
use crate::once_keys::OnceKeys;
use crate::owners::Owners;
use crate::photos::Photos;
use crate::runs::Runs;
use crate::schedules::Schedules;
use crate::shelves::OwnShelves;
use crate::signals::Signals;
use crate::switches::Switches;
use crate::turn_notes::TurnNotes;
use crate::turns::Turns;
use crate::writer::handle::Writer;
use crate::writes::{RunsWithWrites, WriteQuery};
use crate::{sqlite, stand_in_keys};

/// An open store. It is cheap to clone, and so is each handle that it gives out.
#[derive(Debug, Clone)]
pub struct Store {
    handles: Arc<Handles>,
    clock: Clock,
}

#[derive(Debug)]
struct Handles {
    database: Database,
    writer: Writer,
    health: Health,
    events: Events,
    owners: Owners,
    figures: Figures,
    runs: Runs,
    claims: Claims,
    conversations: Conversations,
    turns: Turns,
    inbox: Inbox,
    signals: Signals,
    once_keys: OnceKeys,
    deliveries: Deliveries,
    chats: Chats,
    photos: Photos,
    schedules: Schedules,
    eraser: Eraser,
    cards: Cards,
    memories: Memories,
    lessons: Lessons,
}

impl Handles {
    fn new(database: Database, writer: Writer) -> Self {
        let pool = &database.pool;
        let events = Events { pool: pool.clone() };
        let owners = Owners {
            pool: pool.clone(),
            urgent: database.writer.clone(),
            locks: database.locks.clone(),
        };
        let figures = Figures {
            pool: pool.clone(),
            events: events.clone(),
        };
        let runs = Runs { pool: pool.clone() };
        let claims = Claims {
            pool: pool.clone(),
            owners: owners.clone(),
        };
        let conversations = Conversations { pool: pool.clone() };
        let turns = Turns {
            old_turns: Arc::default(),
            pool: pool.clone(),
            events: events.clone(),
        };
        let inbox = Inbox {
            pool: pool.clone(),
            events: events.clone(),
        };
        let signals = Signals { pool: pool.clone() };
        let once_keys = OnceKeys { pool: pool.clone() };
        let deliveries = Deliveries {
            pool: pool.clone(),
            owners: owners.clone(),
        };
        let chats = Chats {
            pool: pool.clone(),
            owners: owners.clone(),
        };
        let photos = Photos { pool: pool.clone() };
        let schedules = Schedules { pool: pool.clone() };
        let eraser = Eraser {
            turns: turns.clone(),
            pool: pool.clone(),
            events: events.clone(),
            figures: figures.clone(),
            owners: owners.clone(),
        };
        let cards = Cards {
            pool: pool.clone(),
            urgent: database.writer.clone(),
        };
        let memories = Memories { pool: pool.clone() };
        let lessons = Lessons {
            pool: pool.clone(),
            owners: owners.clone(),
        };
        Self {
            health: Health::new(database.trial.clone(), writer.clone()),
            writer,
            database,
            events,
            owners,
            figures,
            runs,
            claims,
            conversations,
            turns,
            inbox,
            signals,
            once_keys,
            deliveries,
            chats,
            photos,
            schedules,
            eraser,
            cards,
            memories,
            lessons,
        }
    }
}

impl Store {
    /// Opens the store at `url`, and creates or migrates it as needed.
    pub async fn open(url: &DatabaseUrl) -> Result<Self> {
        let database = connect(url).await.map_err(|error| match error {
            StoreError::Failed(cause) | StoreError::Away(cause) | StoreError::Unwritable(cause) => {
                StoreError::Open {
                    place: url.place(),
                    cause,
                }
            }
            // The only other error of opening is raised where the place is not known.
            _ => StoreError::Newer { place: url.place() },
        })?;
        let writer = Writer::start(database.writer.clone());
        Ok(Self {
            handles: Arc::new(Handles::new(database, writer)),
            clock: Clock::default(),
        })
    }

    /// The same store, whose records go by another clock than the system's.
    #[must_use]
    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// The clock that its records go by.
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// The time on that clock.
    pub fn now(&self) -> Millis {
        self.clock.millis()
    }

    /// The same store on connections that no run needs, for what people look at.
    #[must_use]
    pub fn for_reports(&self) -> Self {
        self.on(&self.handles.database.reports)
    }

    /// The same for a report that may read every run, such as a search. Those take turns, and hold
    /// up neither runs nor other reports.
    #[must_use]
    pub fn for_scans(&self) -> Self {
        self.on(&self.handles.database.scans)
    }

    fn on(&self, pool: &Pool) -> Self {
        let database = Database {
            pool: pool.clone(),
            ..self.handles.database.clone()
        };
        Self {
            handles: Arc::new(Handles::new(database, self.writer().clone())),
            clock: self.clock.clone(),
        }
    }

    /// Tells whether it can be written to.
    pub fn health(&self) -> &Health {
        &self.handles.health
    }

    /// Reads the runs that have sent or drafted a write.
    pub fn runs_with_writes(&self, query: &WriteQuery<'_>) -> RunsWithWrites {
        RunsWithWrites::new(self.events().clone(), query)
    }

    /// Whether processes on other machines may use it too.
    pub fn is_shared(&self) -> bool {
        self.handles.database.locks.is_none()
    }

    /// Moves SQLite's log into the database's file and empties it.
    ///
    /// A copy of the file alone would otherwise lack the latest runs, and an old log would damage a
    /// copy that is put back. This waits for nobody, since the last process to leave does it too.
    pub async fn fold_log(&self) {
        if self.is_shared() {
            return;
        }
        if let Err(error) = sqlite::fold_log(&self.handles.database.writer).await {
            tracing::warn!(%error, "the latest changes stay in the store's `-wal` file");
        }
    }

    /// Copies everything from SQLite to PostgreSQL in one transaction, and then closes this store
    /// for good. Returns the number of runs.
    #[cfg(feature = "postgres")]
    pub async fn move_to(&self, target: &Self) -> Result<u64> {
        crate::transfer::move_all(&self.handles.database, &target.handles.database).await
    }

    /// Appends to the journal.
    pub fn writer(&self) -> &Writer {
        &self.handles.writer
    }

    /// Reads the events of runs.
    pub fn events(&self) -> &Events {
        &self.handles.events
    }

    /// Makes owners, and tells which of them are gone.
    pub fn owners(&self) -> &Owners {
        &self.handles.owners
    }

    /// The sums that statistics are made from.
    pub fn figures(&self) -> &Figures {
        &self.handles.figures
    }

    /// Finds runs.
    pub fn runs(&self) -> &Runs {
        &self.handles.runs
    }

    /// Gives each run that has something to do to one owner.
    pub fn claims(&self) -> &Claims {
        &self.handles.claims
    }

    /// The turns of conversations, for one customer at a time.
    pub fn turns(&self) -> &Turns {
        &self.handles.turns
    }

    /// Whose turn it is in a conversation, and who has taken it over.
    pub fn conversations(&self) -> &Conversations {
        &self.handles.conversations
    }

    /// The open items of all runs, and the decisions on them.
    pub fn inbox(&self) -> &Inbox {
        &self.handles.inbox
    }

    /// Finds what a support team works on.
    pub fn desk(&self) -> Desk {
        Desk {
            pool: self.handles.database.pool.clone(),
        }
    }

    /// Tells whether anything has changed.
    pub fn changes(&self) -> Changes {
        Changes {
            pool: self.handles.database.watcher.clone(),
        }
    }

    /// Signals runs, and reads what they were signalled.
    pub fn signals(&self) -> &Signals {
        &self.handles.signals
    }

    /// What writes have used of their caps.
    pub fn caps(&self) -> Caps {
        Caps {
            pool: self.handles.database.pool.clone(),
            clock: self.clock.clone(),
        }
    }

    /// The switches that hold writes.
    pub fn switches(&self) -> Switches {
        Switches {
            pool: self.handles.database.pool.clone(),
        }
    }

    /// Customers' ratings of answers.
    pub fn ratings(&self) -> Ratings {
        Ratings {
            pool: self.handles.database.pool.clone(),
        }
    }

    /// What was out of the ordinary in each run.
    pub fn turn_notes(&self) -> TurnNotes {
        TurnNotes {
            pool: self.handles.database.pool.clone(),
        }
    }

    /// The key from which the stand-ins of a request's conversation are derived.
    pub async fn stand_in_key(&self, arrival: &Arrival) -> Result<String> {
        stand_in_keys::of_request(&self.handles.database.pool, arrival).await
    }

    /// The call that holds each `once` key.
    pub fn once_keys(&self) -> &OnceKeys {
        &self.handles.once_keys
    }

    /// The conversations of channels.
    pub fn chats(&self) -> &Chats {
        &self.handles.chats
    }

    /// Customers' photos.
    pub fn photos(&self) -> &Photos {
        &self.handles.photos
    }

    /// The notifications and messages that have yet to arrive.
    pub fn deliveries(&self) -> &Deliveries {
        &self.handles.deliveries
    }

    /// How far each schedule has got.
    pub fn schedules(&self) -> &Schedules {
        &self.handles.schedules
    }

    /// Erases a customer's records, and deletes old runs.
    pub fn eraser(&self) -> &Eraser {
        &self.handles.eraser
    }

    /// The cards of all workers.
    pub fn cards(&self) -> &Cards {
        &self.handles.cards
    }

    /// The memories of all workers and customers.
    pub fn memories(&self) -> &Memories {
        &self.handles.memories
    }

    /// Keeps what was learnt from runs.
    pub fn lessons(&self) -> &Lessons {
        &self.handles.lessons
    }

    /// The memories and cards that one worker may read for one customer. Without `may_have_cards`,
    /// a search for cards is spared its query.
    pub fn shelves(&self, reader: Reader, may_have_cards: bool) -> OwnShelves {
        OwnShelves {
            pool: self.handles.database.pool.clone(),
            has_pgvector: self.handles.database.has_pgvector,
            reader,
            may_have_cards,
        }
    }
}

async fn connect(url: &DatabaseUrl) -> Result<Database> {
    match url {
        DatabaseUrl::Sqlite(path) => sqlite::open(path).await,
        #[cfg(feature = "postgres")]
        DatabaseUrl::Postgres(url) => crate::postgres::open(url.expose()).await,
        #[cfg(not(feature = "postgres"))]
        DatabaseUrl::Postgres(_) => Err(StoreError::Failed(
            "turn on the `postgres` feature of agent-reach".into(),
        )),
        DatabaseUrl::Mysql(_) => Err(StoreError::Failed(
            "a store is on SQLite or PostgreSQL".into(),
        )),
    }
}
