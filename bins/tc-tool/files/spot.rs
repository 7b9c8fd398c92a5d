//! A name in an open folder. Nothing here follows a link, so a path that was checked is the one used.

use std::{
    ffi::{OsStr, OsString},
    fs::{File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::{
        fd::OwnedFd,
        unix::fs::{PermissionsExt, fchown},
    },
    path::{Path, PathBuf},
};

use nix::{
    errno::Errno,
    fcntl::{self, AtFlags, OFlag, openat, readlinkat, renameat},
    sys::stat::{FileStat, Mode, SFlag, fstat, fstatat, mkdirat},
    unistd::{AccessFlags, UnlinkatFlags, faccessat, symlinkat, unlinkat},
};
use tc_config::access::open_plain;
use tc_extend::child::Hold;

/// The largest file that is held in memory, to be changed or saved for `undo`.
pub const MAX_FILE_BYTES: u64 = 256 << 20;

/// Opens a folder that may be entered, though not listed.
#[cfg(target_os = "linux")]
const ENTER: OFlag = OFlag::O_PATH;
#[cfg(not(target_os = "linux"))]
const ENTER: OFlag = OFlag::O_RDONLY;

const NO_LINK: OFlag = OFlag::O_NOFOLLOW.union(OFlag::O_CLOEXEC);

/// What can be at a path.
#[derive(Clone, PartialEq)]
pub enum Content {
    File { bytes: Vec<u8>, mode: u32 },
    Folder { mode: u32 },
    Link(PathBuf),
}

pub struct Spot {
    folder: OwnedFd,
    name: OsString,
    /// How many of the folders above it had to be made.
    pub new_folders: usize,
}

impl Spot {
    /// The spot of an absolute path that has no links.
    pub fn at(path: &Path) -> io::Result<Self> {
        Self::reach(path, false)
    }

    /// As [`Self::at`], making the folders that are missing.
    pub fn make(path: &Path) -> io::Result<Self> {
        Self::reach(path, true)
    }

    fn reach(path: &Path, makes: bool) -> io::Result<Self> {
        let name = path.file_name().unwrap_or(".".as_ref()).into();
        if let Some(Ok(folder)) = path.parent().map(open_plain) {
            return Ok(Self { folder, name, new_folders: 0 });
        }
        let flags = ENTER | OFlag::O_DIRECTORY | NO_LINK;
        let (mut folder, mut new_folders) = (fcntl::open("/", flags, Mode::empty())?, 0);
        for name in path.parent().into_iter().flatten().skip(1) {
            folder = match openat(&folder, name, flags, Mode::empty()) {
                Err(Errno::ENOENT) if makes => {
                    mkdirat(&folder, name, Mode::from_bits_truncate(0o777))?;
                    new_folders += 1;
                    openat(&folder, name, flags, Mode::empty())
                }
                opened => opened,
            }?;
        }
        Ok(Self { folder, name, new_folders })
    }

    /// Opens the regular file that is here.
    pub fn open(&self) -> io::Result<File> {
        // Even opening a device or a pipe has effects, so its kind is looked at first.
        regular(&self.stat()?.ok_or(Errno::ENOENT)?)?;
        self.open_beside(&self.name)
    }

    /// Opens a regular file of the same folder.
    pub fn open_beside(&self, name: &OsStr) -> io::Result<File> {
        let flags = OFlag::O_RDONLY | OFlag::O_NONBLOCK | OFlag::O_NOCTTY | NO_LINK;
        let file = openat(&self.folder, name, flags, Mode::empty())?;
        regular(&fstat(&file)?).map(|()| file.into())
    }

    /// What is at a path, if anything.
    pub fn content(path: &Path) -> io::Result<Option<Content>> {
        let spot = match Self::at(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            spot => spot?,
        };
        let Some(stat) = spot.stat()? else { return Ok(None) };
        let mode = permissions(&stat);
        Ok(Some(match kind(&stat) {
            SFlag::S_IFDIR => Content::Folder { mode },
            SFlag::S_IFLNK => Content::Link(readlinkat(&spot.folder, &*spot.name)?.into()),
            _ => Content::File { bytes: read_whole(spot.open()?)?, mode },
        }))
    }

    /// Fails if the file here is one that its mode keeps us from changing.
    pub fn check_writable(&self) -> io::Result<()> {
        match faccessat(&self.folder, &*self.name, AccessFlags::W_OK, AtFlags::empty()) {
            Ok(()) | Err(Errno::ENOENT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the file here has another name too.
    pub fn is_hard_linked(&self) -> bool {
        matches!(self.stat(), Ok(Some(stat)) if stat.st_nlink > 1)
    }

    /// Puts a file here whole, or leaves the old one. Without a mode, the umask decides.
    ///
    /// It never writes in place, even to keep a hard link: the other name may be outside the fence.
    pub fn write(&self, bytes: &[u8], mode: Option<u32>) -> io::Result<()> {
        // A signal waits, or it would leave the draft behind.
        let _hold = Hold::new()?;
        let draft = format!(".tinyclaw-{:016x}", fastrand::u64(..));
        let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | NO_LINK;
        let first_mode = Mode::from_bits_truncate(if mode.is_some() { 0o600 } else { 0o666 });
        let mut file = File::from(openat(&self.folder, &*draft, flags, first_mode)?);
        let mut fill = || -> io::Result<()> {
            file.write_all(bytes)?;
            if let Some(old) = self.stat()? {
                // Only root may give a file away, but anyone may keep a group that they are in.
                let _ = fchown(&file, Some(old.st_uid), Some(old.st_gid))
                    .or_else(|_| fchown(&file, None, Some(old.st_gid)));
            }
            #[cfg(target_os = "linux")]
            if let Ok(old) = self.open() {
                super::attributes::copy(&old, &file);
            }
            mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
            file.sync_data()?;
            Ok(renameat(&self.folder, &*draft, &self.folder, &*self.name)?)
        };
        fill().inspect_err(|_| _ = unlinkat(&self.folder, &*draft, UnlinkatFlags::NoRemoveDir))
    }

    /// Puts `content` here, where there is nothing, or a file or a folder like it.
    pub fn put(&self, content: &Content) -> io::Result<()> {
        match content {
            Content::File { bytes, mode } => self.write(bytes, Some(*mode)),
            Content::Link(target) => Ok(symlinkat(target, &self.folder, &*self.name)?),
            Content::Folder { mode } => {
                if self.stat()?.is_none() {
                    mkdirat(&self.folder, &*self.name, Mode::S_IRWXU)?;
                }
                let flags = OFlag::O_RDONLY | OFlag::O_DIRECTORY | NO_LINK;
                let folder = File::from(openat(&self.folder, &*self.name, flags, Mode::empty())?);
                folder.set_permissions(Permissions::from_mode(*mode))
            }
        }
    }

    /// Removes a file, a link or an empty folder.
    pub fn remove(&self) -> io::Result<()> {
        let how = match self.stat()?.as_ref().map(kind) {
            Some(SFlag::S_IFDIR) => UnlinkatFlags::RemoveDir,
            _ => UnlinkatFlags::NoRemoveDir,
        };
        Ok(unlinkat(&self.folder, &*self.name, how)?)
    }

    fn stat(&self) -> io::Result<Option<FileStat>> {
        match fstatat(&self.folder, &*self.name, AtFlags::AT_SYMLINK_NOFOLLOW) {
            Err(Errno::ENOENT) => Ok(None),
            stat => Ok(Some(stat?)),
        }
    }
}

pub fn read_whole(mut file: File) -> io::Result<Vec<u8>> {
    if file.metadata()?.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES >> 20;
        return Err(io::Error::other(format!("it is over the limit of {limit} MiB; use bash")));
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map(|_| bytes)
}

#[allow(clippy::useless_conversion, reason = "a mode is narrower on macOS")]
fn permissions(stat: &FileStat) -> u32 {
    u32::from(stat.st_mode) & 0o7777
}

fn kind(stat: &FileStat) -> SFlag {
    SFlag::from_bits_truncate(stat.st_mode) & SFlag::S_IFMT
}

fn regular(stat: &FileStat) -> io::Result<()> {
    let what = match kind(stat) {
        SFlag::S_IFREG => return Ok(()),
        SFlag::S_IFDIR => "a folder (directory)",
        SFlag::S_IFIFO => "a named pipe (FIFO)",
        SFlag::S_IFSOCK => "a socket",
        SFlag::S_IFLNK => "a link",
        _ => "a device",
    };
    Err(io::Error::other(format!("it is {what}, not a regular file")))
}
