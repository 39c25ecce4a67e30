CREATE TRIGGER dictionaries_never_change BEFORE UPDATE ON dictionaries
BEGIN SELECT RAISE(ABORT, 'evidence is never edited'); END;
CREATE TRIGGER dictionaries_never_go BEFORE DELETE ON dictionaries
BEGIN SELECT RAISE(ABORT, 'evidence is never edited'); END;
-- REPLACE deletes the old row without firing the triggers above.
CREATE TRIGGER dictionaries_never_replaced BEFORE INSERT ON dictionaries
WHEN EXISTS (SELECT 1 FROM dictionaries WHERE id = NEW.id)
BEGIN SELECT RAISE(IGNORE); END;
