-- CloudVolume's tables.
CREATE TABLE index_files (id INTEGER PRIMARY KEY, filename TEXT NOT NULL);
CREATE TABLE file_lookup (label INTEGER NOT NULL, fid INTEGER NOT NULL, PRIMARY KEY (label, fid)) WITHOUT ROWID;

CREATE TABLE skeletons (
  label INTEGER PRIMARY KEY,
  cable_length REAL NOT NULL,
  vertices INTEGER NOT NULL,
  tips INTEGER NOT NULL,
  branch_points INTEGER NOT NULL,
  trees INTEGER NOT NULL,
  min_x INTEGER NOT NULL, min_y INTEGER NOT NULL, min_z INTEGER NOT NULL,
  max_x INTEGER NOT NULL, max_y INTEGER NOT NULL, max_z INTEGER NOT NULL,
  volume REAL, max_radius REAL,
  soma_x REAL, soma_y REAL, soma_z REAL
);

-- An R*Tree takes rows too slowly to hold each label, so it leads to a file, whose boxes are packed in one row.
CREATE VIRTUAL TABLE file_bounds USING rtree(fid, min_x, max_x, min_y, max_y, min_z, max_z);
CREATE TABLE file_boxes (fid INTEGER PRIMARY KEY, boxes BLOB NOT NULL);
