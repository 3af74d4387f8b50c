import type { QuerySet } from "./ranking.ts";

/** Model-labelled queries for the servers among the dev dependencies. */
const LABELS = {
  "what does notes.txt say": ["filesystem/read_text_file", "filesystem/read_file"],
  "look at a png": ["filesystem/read_media_file"],
  "load three source files in one go": ["filesystem/read_multiple_files"],
  "put this report on disk": ["filesystem/write_file"],
  "fix a typo in one line of a file": ["filesystem/edit_file"],
  "I need an empty folder": ["filesystem/create_directory"],
  "what is in this folder": ["filesystem/list_directory", "filesystem/list_directory_with_sizes"],
  "which files take the most space": ["filesystem/list_directory_with_sizes"],
  "nested layout of the project": ["filesystem/directory_tree"],
  "give a file another name": ["filesystem/move_file"],
  "locate every markdown file": ["filesystem/search_files"],
  "file permissions and timestamps": ["filesystem/get_file_info"],
  "where am I allowed to write": ["filesystem/list_allowed_directories"],
  "record a new entity": ["memory/create_entities"],
  "relate one entity to another": ["memory/create_relations"],
  "drop an outdated observation": ["memory/delete_observations"],
  "dump the whole graph": ["memory/read_graph"],
  "serch the knowlege graph": ["memory/search_nodes"],
  "total of 2 numbers": ["everything/get-sum"],
  "env vars": ["everything/get-env"],
  "repeat my input": ["everything/echo"],
  "slow job that reports progress": ["everything/trigger-long-running-operation"],
};

export const OWN_QUERIES: QuerySet = {
  queries: Object.entries(LABELS).map(([query, relevant]) => ({ query, relevant })),
};
