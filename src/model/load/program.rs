//! The declarations of a file and of the modules that it uses, and which names each file sees.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::{Override, hints, limits};
use crate::diagnostic::{Error, Source, Span, closest};
use crate::model::{Setting, stdlib};
use crate::syntax::{self, Declaration, Form, Name, Role, Tree};
use crate::table;

const OVERRIDE_SOURCE: &str = "--set";

/// Values and functions have their names apart. Each entry is an index of [`Program::definitions`].
#[derive(Clone, Default)]
pub struct Scope {
    pub values: FxHashMap<String, usize>,
    pub functions: FxHashMap<String, usize>,
}

#[derive(Default)]
pub struct File {
    pub scope: Scope,
    /// Where the files that it names are looked for.
    pub folder: PathBuf,
    /// Names that two of its modules define: from the definition in `scope` to the other.
    pub clashes: FxHashMap<usize, usize>,
}

#[derive(Default)]
pub struct Program {
    /// One entry a file, like `files`. The problem's own comes first.
    pub sources: Vec<Source>,
    pub files: Vec<File>,
    pub definitions: Vec<Declaration>,
    pub settings: FxHashMap<Setting, usize>,
    pub overrides: Vec<(String, String)>,
    /// A module could not be read, so an unknown name may be one of its own.
    pub lacks_module: bool,
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    let text = String::from_utf8_lossy(&table::read_bytes(path, limits::LARGEST_SOURCE)?).into_owned();
    if text.contains('\0') {
        return Err(Error::file(format!("{} is not UTF-8 text", path.display()))
            .with_help("a problem is a .soc file, saved as UTF-8"));
    }
    Ok(text)
}

impl Program {
    /// A module that is among the `saved` sources is taken from there, not from the disk.
    pub fn read(path: &Path, text: &str, overrides: &[Override], saved: &[Source], errors: &mut Vec<Error>) -> Program {
        let mut program = Program::default();
        program.add_source(path, text);
        let mut known: FxHashMap<PathBuf, usize> = path.canonicalize().into_iter().map(|path| (path, 0)).collect();
        let mut imports = Vec::new();
        let mut file = 0;
        while file < program.sources.len() {
            for declaration in syntax::parse(&program.sources[file].text.clone(), file, errors) {
                let outcome = match declaration.role {
                    Role::Use => {
                        program.open(&declaration.body, saved, &mut known).map(|module| imports.push((file, module)))
                    }
                    _ => program.declare(declaration),
                };
                errors.extend(outcome.err());
            }
            file += 1;
        }
        program.import(imports);
        errors.extend(overrides.iter().filter_map(|change| program.replace(change).err()));
        for (setting, &index) in &program.settings {
            let entry = program.files[0].scope.values.entry(setting.name().into()).or_insert(index);
            if program.definitions[*entry].name.span.file != 0 {
                *entry = index;
            }
        }
        for file in file..program.files.len() {
            program.files[file].scope = program.files[0].scope.clone();
        }
        program
    }

    pub fn is_override(&self, span: Span) -> bool {
        self.sources[span.file].name == OVERRIDE_SOURCE
    }

    /// The file whose names the text at `span` sees.
    pub fn file(&self, span: Span) -> &File {
        &self.files[span.file]
    }

    fn add_source(&mut self, path: &Path, text: &str) -> usize {
        let text = text.trim_start_matches('\u{FEFF}').replace("\r\n", "\n").replace('\r', "\n");
        // Messages quote the source, and must not send its control codes to a terminal.
        let text = text.replace(|letter: char| letter.is_control() && !letter.is_whitespace(), "␛");
        self.sources.push(Source { name: path.display().to_string(), text: text.into() });
        self.files.push(File { folder: path.parent().unwrap_or(path).into(), ..File::default() });
        self.sources.len() - 1
    }

    fn open(&mut self, target: &Tree, saved: &[Source], known: &mut FxHashMap<PathBuf, usize>) -> Result<usize, Error> {
        let stored = |path: &Path| {
            saved.iter().find(|source| Path::new(&source.name) == path).map(|source| source.text.to_string())
        };
        let found = match &target.form {
            Form::Text(name) => {
                let path = self.file(target.span).folder.join(name);
                let text = stored(&path)
                    .map_or_else(|| read_text(&path), Ok)
                    .map_err(|error| error.with_label(target.span, "used here"));
                text.map(|text| (path.canonicalize().unwrap_or(path.clone()), path, text))
            }
            _ => {
                let name = target.span.text(&self.sources);
                let path = PathBuf::from(format!("<stdlib>/{name}.soc"));
                let text = stored(&path).or(stdlib::module(name).map(String::from));
                text.map(|text| (path.clone(), path, text)).ok_or_else(|| hints::unknown_module(name, target.span))
            }
        };
        let (identity, path, text) = found.inspect_err(|_| self.lacks_module = true)?;
        match *known.entry(identity).or_insert_with(|| self.add_source(&path, &text)) {
            0 => Err(Error::at(target.span, "a problem cannot use itself", "this is the problem's own file")),
            module => Ok(module),
        }
    }

    fn declare(&mut self, declaration: Declaration) -> Result<(), Error> {
        let (Name { text: name, span }, index) = (declaration.name.clone(), self.definitions.len());
        let (scope, is_broken) = (&mut self.files[span.file].scope, matches!(declaration.body.form, Form::Broken));
        let setting = Setting::ALL.into_iter().find(|setting| setting.name() == name);
        let mut fault = None;
        let first = match (&declaration.role, setting) {
            (Role::State { .. }, _) | (Role::Setting, Some(_)) if span.file > 0 => {
                return Err(Error::at(span, "a module holds only functions and constants", "not allowed in a module")
                    .with_help("states and settings belong in the problem's own file"));
            }
            (Role::Setting, Some(setting)) => *self.settings.entry(setting).or_insert(index),
            (Role::Function { .. }, _) => *scope.functions.entry(name.clone()).or_insert(index),
            (Role::Setting, None) => {
                fault = Some(hints::unknown_setting(&name, span));
                *scope.values.entry(name.clone()).or_insert(index)
            }
            _ => *scope.values.entry(name.clone()).or_insert(index),
        };
        if first == index {
            self.definitions.push(declaration);
        } else {
            let earlier = self.definitions[first].name.span;
            fault = Some(
                Error::at(span, format!("`{name}` is given twice"), "again here").with_label(earlier, "first here"),
            );
        }
        fault.filter(|_| !is_broken).map_or(Ok(()), Err)
    }

    /// Lets each file see what its modules define, where it has no such name of its own.
    fn import(&mut self, imports: Vec<(usize, usize)>) {
        let own: Vec<Scope> = self.files.iter().map(|file| file.scope.clone()).collect();
        for (file, module) in imports {
            let File { scope, clashes, .. } = &mut self.files[file];
            for (seen, offered) in
                [(&mut scope.values, &own[module].values), (&mut scope.functions, &own[module].functions)]
            {
                for (name, &index) in offered {
                    let kept = *seen.entry(name.clone()).or_insert(index);
                    if kept != index && self.definitions[kept].name.span.file != file {
                        clashes.insert(kept, index);
                    }
                }
            }
        }
    }

    fn replace(&mut self, change: &Override) -> Result<(), Error> {
        let value = &change.value;
        let is_bare_list = value.contains(',') && !value.contains(['[', '(']);
        let text = if is_bare_list { format!("{}=[{value}]", change.name) } else { format!("{}={value}", change.name) };
        let file = self.add_source(Path::new(OVERRIDE_SOURCE), &text);
        let text = self.sources[file].text.clone();
        let end = text.find('=').unwrap_or_default();
        let name = Name::new(&text[..end], Span { file, start: 0, end });
        let body = syntax::parse_value(&text, file, end + 1)?;
        let is_param = |index: &&usize| matches!(self.definitions[**index].role, Role::Param);
        let param = self.files[0].scope.values.get(&name.text).filter(is_param).copied();
        let settable = [Setting::Beta, Setting::Horizon, Setting::Start];
        let index = match (param, settable.into_iter().find(|setting| setting.name() == name.text)) {
            (Some(index), _) => index,
            (None, Some(setting)) => *self.settings.entry(setting).or_insert(self.definitions.len()),
            (None, None) => {
                let values = self.files[0].scope.values.iter();
                let mut names: Vec<&str> =
                    values.filter(|(_, index)| is_param(index)).map(|(name, _)| &**name).collect();
                names.sort_unstable();
                names.extend(settable.map(Setting::name));
                let help = match closest(&name.text, names.iter().copied()) {
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None => format!("this problem lets you set {}", names.join(", ")),
                };
                return Err(
                    Error::at(name.span, format!("`{}` is no `param`", name.text), "cannot be set").with_help(help)
                );
            }
        };
        self.overrides.push((name.text.clone(), value.clone()));
        match self.definitions.get_mut(index) {
            Some(definition) => definition.body = body,
            None => self.definitions.push(Declaration { name, role: Role::Setting, body }),
        }
        Ok(())
    }
}
