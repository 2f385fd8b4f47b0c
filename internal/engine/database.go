package engine

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"go.temporal.io/server/common/config"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/schema"
	sqliteschema "go.temporal.io/server/schema/sqlite"
	"google.golang.org/protobuf/types/known/durationpb"
)

// retention is how long the history of a finished operation stays.
const retention = 90 * 24 * time.Hour

// schemaVersion is recorded in the database, because Temporal itself never checks SQLite's.
const schemaVersion = sqliteschema.Version + "/" + sqliteschema.VisibilityVersion

// prepareDatabase makes the database, its tables and the namespace, where they are missing.
func (e Engine) prepareDatabase(ctx context.Context) (*config.SQL, error) {
	path := e.path(databaseFile)
	// SQLite would make the file readable by all. Its journals inherit this mode.
	file, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE, ownerOnlyFile)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	database := &config.SQL{
		PluginName: sqliteplugin.PluginName,
		// The name becomes part of a URI.
		DatabaseName:      (&url.URL{Path: path}).EscapedPath(),
		ConnectAttributes: map[string]string{"journal_mode": "wal", "synchronous": "2", "busy_timeout": "10000"},
	}
	if err := ensureSchema(ctx, "file:"+database.DatabaseName); err != nil {
		return nil, fmt.Errorf("database %s: %w", path, err)
	}
	settings, err := sqliteschema.NewNamespaceConfig(clusterName, namespace, false, nil)
	if err != nil {
		return nil, err
	}
	settings.Detail.Config.Retention = durationpb.New(retention)
	return database, sqliteschema.CreateNamespaces(database, settings)
}

// ensureSchema works in one transaction, so a crash leaves all of the schema or none.
func ensureSchema(ctx context.Context, uri string) error {
	db, err := sql.Open("sqlite", uri)
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	if _, err := tx.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS slipway_schema (version TEXT NOT NULL)"); err != nil {
		return err
	}
	var found string
	err = tx.QueryRowContext(ctx, "SELECT version FROM slipway_schema").Scan(&found)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		if err := createSchema(ctx, tx); err != nil {
			return err
		}
		return tx.Commit()
	case err == nil && found != schemaVersion:
		return fmt.Errorf("a newer slipway wrote it (schema %s; this one reads %s): upgrade slipway", found, schemaVersion)
	default:
		return err
	}
}

func createSchema(ctx context.Context, tx *sql.Tx) error {
	for _, store := range []string{"temporal", "visibility"} {
		statements, err := fs.ReadFile(schema.Assets(), "sqlite/v3/"+store+"/schema.sql")
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, string(statements)); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO slipway_schema VALUES (?)", schemaVersion)
	return err
}
