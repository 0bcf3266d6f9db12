import { boolean, index, integer, json, pgTable, primaryKey, serial, text, timestamp } from 'drizzle-orm/pg-core'
import type { Base } from '../protocol/delivery.ts'
import type { ProcessReport } from '../protocol/processes.ts'
import { OWNED, ZONED } from './columns.ts'
import { bytes, projects } from './schema.ts'

// What processes with no shared disk tell each other. The embedded database has one process, and leaves these empty.

export const processes = pgTable('processes', {
  id: text().primaryKey(),
  /** Sealed with its key, so only a process with the same key can open it. */
  proof: text().notNull(),
  report: json().$type<ProcessReport>().notNull(),
  seenAt: timestamp('seen_at', ZONED).notNull().defaultNow(),
})

/** Texts that a process wants embedded by a worker. A row lasts only until its answer is read. */
export const embeddingRequests = pgTable('embedding_requests', {
  id: text().primaryKey(),
  question: json().$type<{ key: string; texts: string[]; kind: 'query' | 'document'; projectId?: string }>().notNull(),
  answer: json().$type<{ vectors: number[][] } | { problem: string }>(),
  createdAt: timestamp('created_at', ZONED).notNull().defaultNow(),
})

/** One reading of a project that is a folder on one machine. Each adds to the git objects of those before it. */
export const folderCopies = pgTable(
  'folder_copies',
  {
    id: serial().primaryKey(),
    projectId: text('project_id')
      .notNull()
      .references(() => projects.id, OWNED),
    /** The host and home folder of the process that read it. */
    place: text().notNull(),
    base: json().$type<Base>().notNull(),
    isDefault: boolean('is_default').notNull(),
    /** The commits that are whole once its objects are there. */
    tips: text().array().notNull(),
    /** Git's list of the commits at which a shallow clone's history ends. */
    shallow: text().notNull(),
  },
  (table) => [index('folder_copies_by_project').on(table.projectId, table.id)],
)

/** A copy's git pack, in pieces. */
export const folderPieces = pgTable(
  'folder_pieces',
  {
    copyId: integer('copy_id')
      .notNull()
      .references(() => folderCopies.id, OWNED),
    place: integer().notNull(),
    bytes: bytes().notNull(),
  },
  (table) => [primaryKey({ columns: [table.copyId, table.place] })],
)
