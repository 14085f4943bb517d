-- These find the few turns of a conversation that still matter, however long it is.
CREATE INDEX runs_by_conversation_and_status ON runs (conversation, status, n)
    WHERE conversation IS NOT NULL;
CREATE INDEX turns_signalled ON runs (conversation) WHERE conversation IS NOT NULL AND attention > 0;
CREATE INDEX turns_with_writes ON runs (conversation) WHERE conversation IS NOT NULL AND has_writes;
