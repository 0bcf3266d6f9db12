CREATE TABLE "embedding_requests" (
	"id" text PRIMARY KEY NOT NULL,
	"question" json NOT NULL,
	"answer" json,
	"created_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
CREATE TABLE "folder_copies" (
	"id" serial PRIMARY KEY NOT NULL,
	"project_id" text NOT NULL,
	"place" text NOT NULL,
	"base" json NOT NULL,
	"is_default" boolean NOT NULL,
	"tips" text[] NOT NULL,
	"shallow" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "folder_pieces" (
	"copy_id" integer NOT NULL,
	"place" integer NOT NULL,
	"bytes" "bytea" NOT NULL,
	CONSTRAINT "folder_pieces_copy_id_place_pk" PRIMARY KEY("copy_id","place")
);
--> statement-breakpoint
CREATE TABLE "processes" (
	"id" text PRIMARY KEY NOT NULL,
	"proof" text NOT NULL,
	"report" json NOT NULL,
	"seen_at" timestamp with time zone DEFAULT now() NOT NULL
);
--> statement-breakpoint
ALTER TABLE "folder_copies" ADD CONSTRAINT "folder_copies_project_id_projects_id_fk" FOREIGN KEY ("project_id") REFERENCES "public"."projects"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "folder_pieces" ADD CONSTRAINT "folder_pieces_copy_id_folder_copies_id_fk" FOREIGN KEY ("copy_id") REFERENCES "public"."folder_copies"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "folder_copies_by_project" ON "folder_copies" USING btree ("project_id","id");