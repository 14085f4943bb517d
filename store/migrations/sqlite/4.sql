-- The pattern and zone that `tick` goes by. A schedule that is given others begins afresh.
ALTER TABLE schedules ADD COLUMN timing TEXT;
